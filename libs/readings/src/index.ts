export {
  ATTRIBUTE_LIMITS,
  isOversizeAttribute,
  isReservedKey,
  PUBLISH_TIME_ATTRIBUTE,
} from './attributes';
export { createDecoder } from './decoder';
export { type Fault, FAULT_REASONS, type FaultReason } from './fault';
export {
  type Column,
  createLayout,
  type Field,
  type Interval,
  type Layout,
  type LayoutOptions,
  type Resolution,
  ROLLUP_FUNCTIONS,
  type RollupFunction,
} from './layout';
export {
  type Decoded,
  type Decoder,
  type DecoderOptions,
  FORMAT_ATTRIBUTE,
  type RawMessage,
} from './message';
export { formatMinute, parseBoundary } from './point-in-time';
export { printable } from './quote';
export { lowerBound, type Rows, type Run, type Series, seriesKey, tagsOf } from './series';
export { parseTimestamp } from './timestamp';
export { Windows } from './windows';
export { MINUTES_PER_DAY, MS_PER_MINUTE, Zone } from './zone';
