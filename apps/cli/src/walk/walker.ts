export { ShardReader as Walker, withShardReaders as withWalkers } from '#audit';
