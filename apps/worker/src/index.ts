// What the package exports. Everything here is public, and keeps working.
export type {
  MapFunction,
  MappedItem,
  MappedReading,
  MappingInput,
  MappingResult,
} from '../../../libs/mappings/src/map-function';
export type {
  Meter,
  MeterDeadLetter,
  MeterSeries,
  UsageAnswer,
  UsageEvent,
  UsageGap,
  UsageRow,
  Warning as UsageWarning,
} from '../../../libs/usage/src/model/answer';
export type {
  SluiceAsyncOptions,
  SluiceOptions,
  SluiceSettings,
  SluiceUsageOptions,
  StoredRollup,
} from './config/options';
export { SluiceStatus } from './sluice-status';
export {
  SluiceUsage,
  type Tariff,
  type UsageCallOptions,
  type UsageQuery,
} from './usage/sluice-usage';
export { SluiceUsageModule } from './sluice-usage.module';
export { SluiceModule } from './sluice.module';
