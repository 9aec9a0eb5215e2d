import type { OnApplicationShutdown } from '@nestjs/common';
import { type Log, systemClock } from '#common';
import { shardsOf } from '#config';
import type { AllowanceState, Fleet, FleetAllowance } from '#fleet';
import { type Allowance, LocalAllowance } from '#leaky-bucket';
import type { LiveSettings } from '../config/live-settings';

/** Provides each shard's allowance. It is this process's own, or with `REDIS_URL` the whole fleet's. */
export class Allowances implements OnApplicationShutdown {
  private constructor(
    private readonly allowances: ReadonlyMap<string, Allowance>,
    private readonly shared?: { readonly fleet: Fleet; readonly sample: FleetAllowance },
  ) {}

  static async open(
    this: void,
    live: LiveSettings,
    log: Log,
    clock = systemClock,
  ): Promise<Allowances> {
    const settings = live.current;
    const { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: rate, BUCKET_BURST_SECONDS: burstSeconds } =
      settings;
    const shards = shardsOf(settings);
    if (settings.REDIS_URL === undefined) {
      return new Allowances(
        new Map(shards.map(({ name }) => [name, new LocalAllowance(clock, rate, burstSeconds)])),
      );
    }
    // The library is loaded here, so that a lone worker does not carry a Redis client.
    const library = await import('#fleet');
    const fleet = new library.Fleet({
      url: settings.REDIS_URL,
      log: { info: (message) => log.info({}, message), warn: (message) => log.warn({}, message) },
      clock,
    });
    const bucket = settings.INFLUXDB_BUCKET;
    const allowances = new Map(
      shards.map(({ name, url }) => [
        name,
        fleet.allowance({ shard: name, url, bucket, rate, burstSeconds }),
      ]),
    );
    await fleet.start();
    const [sample] = allowances.values();
    return new Allowances(allowances, { fleet, sample });
  }

  of(shard: string): Allowance {
    const allowance = this.allowances.get(shard);
    if (!allowance) throw new RangeError(`There is no shard named ${shard}`);
    return allowance;
  }

  /** The state of the shared allowance, which is undefined without Redis. */
  get fleetState(): AllowanceState | undefined {
    return this.shared?.sample.state;
  }

  async onApplicationShutdown(): Promise<void> {
    await this.shared?.fleet.close();
  }
}
