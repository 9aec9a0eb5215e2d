export { type Booking, bookRegisters, contextOf, type Hint } from './compute/booking';
export {
  METER_EVENT_KINDS,
  type MeterEvent,
  type MeterEventCounts,
  type MeterEventKind,
} from './compute/meter-event';
export { Cache } from './cache/cache';
export { rollUpMinutes } from './compute/first-tier';
export { rollUp } from './compute/functions';
export {
  type PreviousReadings,
  readingsBefore,
  type RegisterEvent,
  registerFields,
  type Steps,
  type WindowRows,
} from './compute/registers';
export { RollupBatcher } from './write/rollup-batcher';
export { eventChanges, type Found } from './compute/findings';
export { RollupWriter, type RollupWriterStats } from './write/rollup-writer';
export { Touched } from './compute/touched';
export { Marks } from './write/marks';
export * from './reconcile';
