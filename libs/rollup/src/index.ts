export { Cache } from './cache/cache';
export { rollUp } from './compute/functions';
export { RollupBatcher } from './write/rollup-batcher';
export { RollupWriter, type RollupWriterStats } from './write/rollup-writer';
export { Touched } from './cache/touched';
export { Marks } from './write/marks';
export * from './reconcile';
