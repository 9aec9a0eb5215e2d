export { Cache } from './cache';
export { rollUp, type WindowRows } from './functions';
export { RollupBatcher } from './rollup-batcher';
export { type RefusedWindow, RollupWriter, type RollupWriterStats } from './rollup-writer';
export { Touched } from './touched';
