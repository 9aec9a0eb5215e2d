export { Cache } from './cache/cache';
export { rollUpMinutes } from './compute/first-tier';
export { rollUp } from './compute/functions';
export { RollupBatcher } from './write/rollup-batcher';
export { eventChanges, type Found } from './compute/findings';
export { RollupWriter, type RollupWriterStats } from './write/rollup-writer';
export { Touched } from './compute/touched';
export { Marks } from './write/marks';
export * from './reconcile';
