import type { OnApplicationShutdown } from '@nestjs/common';
import { type Log, systemClock } from '#common';
import { shardsOf } from '#config';
import type { Fleet } from '#fleet';
import { type Allowance, LocalAllowance } from '#leaky-bucket';
import type { LiveSettings } from '../config/live-settings';

/** Provides each shard's allowance. It is this process's own, or with `REDIS_URL` the whole fleet's. */
export class Allowances implements OnApplicationShutdown {
  private constructor(
    readonly of: (shard: string) => Allowance,
    readonly fleet?: Fleet,
  ) {}

  static async open({ current }: LiveSettings, log: Log, clock = systemClock): Promise<Allowances> {
    const { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: rate, BUCKET_BURST_SECONDS: burstSeconds } = current;
    const { REDIS_URL: url, INFLUXDB_BUCKET: bucket } = current;
    if (url === undefined)
      return new Allowances(() => new LocalAllowance(clock, rate, burstSeconds));
    // The library is loaded here, so that a lone worker does not carry a Redis client.
    const { Fleet } = await import('#fleet');
    const shards = shardsOf(current);
    const fleet = new Fleet({ url, shards, bucket, rate, burstSeconds, log, clock });
    await fleet.start();
    return new Allowances(
      (shard) => fleet.allowances[shards.findIndex(({ name }) => name === shard)],
      fleet,
    );
  }

  async onApplicationShutdown(): Promise<void> {
    await this.fleet?.close();
  }
}
