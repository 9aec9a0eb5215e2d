import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import type { Logger } from 'pino';
import type { Clock } from '#common';
import { layoutOf, SettingsError, shardsOf } from '#config';
import { InfluxStore } from '#influx';
import type { Layout } from '#readings';
import { claimShard } from '#sharding';
import { Lifecycle } from '../lifecycle';
import { LiveSettings } from '../config/live-settings';
import { CLOCK, LOG } from '../tokens';

const PING_INTERVAL_MS = 5000;

/** The InfluxDB nodes: whether each fits the settings, and whether it answers. */
@Injectable()
export class InfluxNodes implements OnApplicationShutdown {
  readonly layout: Layout;
  readonly stores: ReadonlyMap<string, InfluxStore>;
  private readonly problems = new Map<string, string>();

  constructor(
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(LOG) private readonly log: Logger,
    @Inject(CLOCK) private readonly clock: Clock,
  ) {
    const settings = live.current;
    const layout = (this.layout = layoutOf(settings));
    this.stores = new Map(
      shardsOf(settings).map(({ name, url }) => [
        name,
        new InfluxStore({ url, settings, layout, clock }),
      ]),
    );
    for (const name of this.stores.keys()) this.problems.set(name, 'Connecting to InfluxDB');
  }

  /** What the health checks alone have found. */
  problemOf(name: string): string | undefined {
    return this.problems.get(name);
  }

  /**
   * Throws a `SettingsError` if writing to a node would do harm, and a `StoreError` if that cannot
   * be told yet. From then on the node is pinged.
   */
  async approve(name: string, store: InfluxStore): Promise<void> {
    const { version, rollupsUnsafe } = await store.identify();
    if (rollupsUnsafe && this.layout.resolutions.length > 1)
      throw new SettingsError([rollupsUnsafe]);
    await store.checkAccess();
    const { problems, skipped } = await store.compareWithStored();
    if (problems.length > 0) throw new SettingsError(problems);
    const misplaced = await claimShard(name, this.live.current, this.lifecycle.stopping);
    if (misplaced) throw new SettingsError([misplaced]);
    if (skipped) this.log.warn({ shard: name }, skipped);
    this.log.info({ shard: name, url: store.client.url, version }, 'Connected to InfluxDB');
    this.problems.delete(name);
    this.pingLater(name, store);
  }

  onApplicationShutdown(): void {
    for (const store of this.stores.values()) store.close();
  }

  private pingLater(name: string, store: InfluxStore): void {
    if (this.lifecycle.stopping.aborted) return;
    // While the node is away, its return is noticed sooner.
    this.clock.after(this.problems.has(name) ? 1000 : PING_INTERVAL_MS, () => {
      void store
        .ping()
        .then(
          () => this.problems.delete(name),
          (error: unknown) => this.problems.set(name, (error as Error).message),
        )
        .then(() => this.pingLater(name, store));
    });
  }
}
