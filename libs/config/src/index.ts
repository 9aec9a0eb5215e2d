export * from './derived';
export * from './estimate';
export * from './load';
export { nearMisses, settingMeantBy } from './near-miss';
export * from './schema';
export { formatDuration, parseDuration, type Shard } from './values';
export { COSTS } from './costs';
