export {
  ATTRIBUTE_LIMITS,
  isOversizeAttribute,
  isReservedKey,
  parsePublishTime,
  PUBLISH_TIME_ATTRIBUTE,
} from './attributes';
export { isLargerThan } from './body-size';
export { bytesOf, isMarkedGzip, parseJsonWithin } from './body';
export { LIMITS } from './limits';
export { MemoryBudget, spendOnJson } from './memory';
export { createDecoder, decodeOne } from './decoder';
export { type Fault, FAULT_REASONS, FaultError, type FaultReason } from './fault';
export { MESSAGE_FORMATS } from './formats';
export { isObject } from './formats/json';
export { LineScanner } from './formats/line-scanner';
export {
  type Aggregate,
  type Column,
  createLayout,
  type Field,
  type Interval,
  type Journal,
  type Layout,
  type LayoutOptions,
  type Resolution,
  ROLLUP_FUNCTIONS,
  type RollupFunction,
  baseTierOf,
  formatField,
  hasComputedTiers,
  HINT_TIER,
  isRegister,
  readsZero,
  resolutionOf,
  rollupShapeOf,
  tiersOf,
} from './layout';
export {
  type Decoded,
  type Decoder,
  type DecoderOptions,
  FORMAT_ATTRIBUTE,
  type Mapped,
  type Mapper,
  type MappingLane,
  type RawMessage,
} from './message';
export { formatMinute, parseBoundary } from './time/boundary';
export { printable, quote } from './quote';
export { NOTHING } from './collector';
export { isSampled } from './sample';
export { secondValueVerdict } from './run-builder';
export { UNSTORABLE } from './series-namer';
export { instantsOf, parseEpoch, parseTime, type WrittenTime } from './time/parser';
export { lowerBound, type Rows, type Run, type Series, seriesKey, tagsOf } from './series';
export {
  closingInstantsOf,
  markedInstantsOf,
  shiftMsOf,
  TIMESTAMP_MARKS,
  type TimestampMarks,
} from './time/marks';
export { isLikelyUnset, isPlausible, parseTimestamp } from './time/timestamp';
export { Windows } from './time/windows';
export { MINUTES_PER_DAY, MS_PER_MINUTE, Zone } from './time/zone';
export {
  fromRowValue,
  hasText,
  parseValue,
  quoteText,
  textBytes,
  toRowValue,
  type Value,
  valueAdvice,
} from './value';
export { foldMinute } from './fold';
export { JOURNAL_TIER, publishTimeOf, versionOf } from './journal';
