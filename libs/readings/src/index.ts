export {
  ATTRIBUTE_LIMITS,
  isOversizeAttribute,
  isReservedKey,
  JOB_TOTAL_ATTRIBUTE,
  parsePublishTime,
  PUBLISH_TIME_ATTRIBUTE,
} from './decode/attributes';
export { bytesOf, isLargerThan, isMarkedGzip, parseJson } from './decode/body';
export { foldMinute } from './model/fold';
export { LIMITS } from './model/limits';
export { checkJsonLimits } from './decode/json-limits';
export { createDecoder, decodeOne } from './decode/decoder';
export { type Fault, FAULT_REASONS, FaultError, type FaultReason } from './model/fault';
export { isObject } from './decode/json';
export { LineScanner } from './decode/line-scanner';
export {
  type Aggregate,
  type Column,
  createLayout,
  type Field,
  type Interval,
  type Journal,
  JOURNAL_MODES,
  type JournalMode,
  slotSecondsOf,
  type Layout,
  type LayoutOptions,
  type Resolution,
  type Tier,
  ROLLUP_FUNCTIONS,
  type RollupFunction,
  baseTierOf,
  formatField,
  hasComputedTiers,
  isRegister,
  readsZero,
  resolutionOf,
  rollupShapeOf,
  tiersOf,
} from './model/layout';
export {
  type Decoded,
  type Decoder,
  type DecoderOptions,
  FORMAT_ATTRIBUTE,
  type Mapped,
  type Mapper,
  type MappingLane,
  MESSAGE_FORMATS,
  MESSAGE_KEYS,
  type RawMessage,
  type Decoding,
} from './decode/message';
export { formatMinute, parseBoundary, parseEdge } from './time/boundary';
export { printable, quote } from './model/quote';
export { NOTHING } from './decode/collector';
export { SecondWatch } from './decode/second-watch';
export { isSampled } from './decode/sample';
export { secondValueVerdict } from './decode/run-builder';
export { UNSTORABLE } from './decode/series-namer';
export { instantsOf, parseEpoch, parseTime, type WrittenTime } from './time/parser';
export {
  listOfMinute,
  lowerBound,
  numberAt,
  type Rows,
  type RowValue,
  type Run,
  type Series,
  seriesKey,
  tagsOf,
} from './model/series';
export {
  closingInstantsOf,
  markedInstantsOf,
  TIMESTAMP_MARKS,
  type TimestampMarks,
} from './time/marks';
export { isLikelyUnset, isPlausible, parseTimestamp, shiftMsOf } from './decode/timestamp';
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
} from './model/value';
export * from './journal/events';
export { minutesOfJournal, resolveMinute } from './journal/minutes';
export * from './journal/points';
export * from './journal/resent-totals';
export * from './model/event';
export * from './model/event-rows';
