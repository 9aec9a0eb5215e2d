export { type Booking, bookRegisters, contextOf, type Hint } from './booking';
export {
  METER_EVENT_KINDS,
  type MeterEvent,
  type MeterEventCounts,
  type MeterEventKind,
} from './meter-event';
export { Cache } from './cache';
export { rollUp } from './functions';
export {
  type PreviousReadings,
  readingsBefore,
  type RegisterEvent,
  registerFields,
  type Steps,
  type WindowRows,
} from './registers';
export { RollupBatcher } from './rollup-batcher';
export { type RefusedWindow, RollupWriter, type RollupWriterStats } from './rollup-writer';
export { Touched } from './touched';
export { minutesOfJournal } from './journal-rows';
