export {
  countDevices,
  DEVICES_PER_BATCH,
  inBatches,
  ShardReader,
  withShardReaders,
} from './scan/shard-reader';
