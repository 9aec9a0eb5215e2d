export type {
  MapFunction,
  MappedItem,
  MappedReading,
  MappingInput,
  MappingResult,
} from './map-function';
export { inProcess } from './apply';
export { mappingOf } from './javascript';
export { loadMapping } from './load';
export { type Mapping, readMappingFile } from './mapping';
export { MappingPool, openMapping } from './pool';
