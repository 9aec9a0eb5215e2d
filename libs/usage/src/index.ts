export * from './answer';
export { doubtsOf } from './doubts';
export { type OpenOptions, openUsage, type UsageSettings } from './open';
export { USAGE_QUERY, type UsageQuery } from './question/query';
export { edgeFrom, overlap, widened, windowsOf } from './read/range';
export { countDevices, Reader, type Scope } from './read/reader';
export { devicesOf } from './read/rows';
export type { Report } from './report';
export { type CallOptions, METERS_QUERY, type MetersQuery, MOST_ROWS, Usage } from './service';
export { checkFields, checkLayout, hasPartialLayout, ShardReader, withShards } from './shards';
export type { DeadLetterPort, StoredState, UnsettledJob, UsageSource } from './source';
export { rounded } from './totals/precision';
export { type Doubt, EVENT_DOUBT_KINDS, figure, isDoubt } from './warnings';

export { isEqual } from '#rollup';
export type { Range } from '#storage';
export { describeEvent } from './events/sentences';
export { STEP_KINDS, seriesOf, type Event, type Place, type TwoSeries } from './events/event';
export { eventsOf } from './events/events';
export { Screened } from './events/screen';
export { twoSeries } from './events/two-series';
export {
  describeOtherFunctions,
  findOtherFunctions,
  type OtherFunctions,
} from './functions/other-function';
export { Contexts, hintsOf, stepsOf } from './scan/registers';
export { isCount, pairWindows, type Row, rowAt, samplesOf, type StoredWindow } from './scan/rows';
export { findPrevious, readPiece, readPieces, type Piece, type StoredSeries } from './scan/series';
