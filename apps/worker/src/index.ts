// What the package exports. Everything here is public, and keeps working.
export type {
  MapFunction,
  MappedItem,
  MappedReading,
  MappingInput,
  MappingResult,
} from '../../../libs/mappings/src/map-function';
export type { SluiceAsyncOptions, SluiceOptions, SluiceSettings, StoredRollup } from './options';
export { SluiceStatus } from './sluice-status';
export { SluiceModule } from './sluice.module';
