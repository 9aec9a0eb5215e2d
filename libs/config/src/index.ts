export * from './derived';
export * from './estimate';
export * from './load';
export * from './schema';
export { formatDuration, parseDuration, type Shard } from './values';
