export { type Batch, BatchWriter, type BatchWriterOptions, expiredFault } from './batch-writer';
export { Connection } from './connection';
export { pointsIn, type SliceOf } from './slices';
export {
  type Failure,
  type RecentMarks,
  type RefusedWrite,
  type RegisterReading,
  type Slice,
  type Span,
  type Store,
  StoreError,
  type WriteVerdict,
} from './store';
