export { DEVICES_PER_BATCH, type Scope } from '../read/reader';
export type { ShardReader } from '../shards';
