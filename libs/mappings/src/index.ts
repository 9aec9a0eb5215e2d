export type {
  MapFunction,
  MappedItem,
  MappedReading,
  MappingInput,
  MappingResult,
} from './map-function';
