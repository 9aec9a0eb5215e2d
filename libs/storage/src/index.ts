export { type Batch, BatchWriter, type BatchWriterOptions, expiredFault } from './batch-writer';
export { Connection } from './connection';
export { hasValues, pointsIn, type SliceOf, splitBy } from './slices';
export * from './store';
export * from './query-store';
export * from './admin-store';
export * from './records';
export type * from './job-store';
