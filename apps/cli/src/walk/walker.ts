export {
  countDevices as countWalked,
  DEVICES_PER_BATCH,
  inBatches,
  ShardReader as Walker,
  withShardReaders as withWalkers,
} from '#audit';
