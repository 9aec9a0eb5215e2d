export { describeEvent, figure } from './events/sentences';
export { describeOtherFunctions } from './functions/other-function';
export { isEqual, rounded } from './functions/precision';
export { gapsOf } from './gaps/gaps';
export { silentDevicesOf } from './gaps/silent';
export { pointsOf } from './points/points';
export { type Version, versionsOf } from './points/versions';
export { commonHorizons, type Query } from './scan/query';
export { type Range, widened } from './scan/range';
export { type Row, rowAt, samplesOf } from './scan/rows';
export { storedTagKeys } from './scan/select';
export { ShardReader } from './scan/shard-reader';
export {
  checkFields,
  checkLayout,
  countDevices,
  hasPartialLayout,
  withShards,
} from './scan/shards';
export { Groups } from './totals/groups';
export { type DeviceTotals, totalsOf } from './totals/totals';
export { STEP_KINDS, seriesOf, type Event, type Place, type TwoSeries } from './events/event';
export { eventsOf } from './events/events';
export { Screened } from './events/screen';
export { twoSeries } from './events/two-series';
export { findOtherFunctions, type OtherFunctions } from './functions/other-function';
export { edgeFrom, overlap, windowsOf } from './scan/range';
export { Contexts, hintsOf, stepsOf } from './scan/registers';
export { isCount, pairWindows, type StoredWindow } from './scan/rows';
export { devicesOf } from './scan/select';
export { findPrevious, readPiece, readPieces, type Piece, type StoredSeries } from './scan/series';
export { type Scope } from './scan/shard-reader';
export { Reader } from './read/reader';
