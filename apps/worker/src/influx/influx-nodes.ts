import { setMaxListeners } from 'node:events';
import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import type { Logger } from 'pino';
import { type Clock, sleep, SluiceError } from '#common';
import { layoutOf, SettingsError, shardsOf } from '#config';
import { journalDependsOnServer } from '#influx';
import { hasComputedTiers, type Layout } from '#readings';
import { claimShard, placementRenewal } from '#sharding';
import { Lifecycle } from '../lifecycle';
import { LiveSettings } from '../config/live-settings';
import { CLOCK, LOG } from '../tokens';
import { GuardedStore } from './guarded-store';

const PING_INTERVAL_MS = 5000;
/** A node that is down is pinged more often, so that its return is noticed soon. */
const DOWN_PING_INTERVAL_MS = 1000;
/** An idle worker looks at the layout record this often. */
const LAYOUT_INTERVAL_MS = 30_000;

/** The InfluxDB nodes: whether each fits the settings, and whether it answers. */
@Injectable()
export class InfluxNodes implements OnApplicationShutdown {
  readonly layout: Layout;
  readonly stores: ReadonlyMap<string, GuardedStore>;
  private readonly problems = new Map<string, string>();

  constructor(
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(LOG) private readonly log: Logger,
    @Inject(CLOCK) private readonly clock: Clock,
  ) {
    const settings = live.current;
    this.layout = layoutOf(settings);
    this.stores = new Map(
      shardsOf(settings).map(({ name, url }) => [
        name,
        new GuardedStore(url, settings, { clock, log, onFatal: (error) => lifecycle.fail(error) }),
      ]),
    );
    for (const name of this.stores.keys()) this.problems.set(name, 'Connecting to InfluxDB');
    // Each node waits on this signal, and Node warns of a leak at more than ten listeners.
    setMaxListeners(0, lifecycle.stopping);
  }

  /** Why the node does not answer pings, or has not been approved yet. */
  problemOf(name: string): string | undefined {
    return this.problems.get(name);
  }

  /**
   * Throws a `SettingsError` if writing to a node would do harm, and a `StoreError` if that cannot
   * be told yet. From then on the node is pinged.
   */
  async approve(name: string, store: GuardedStore): Promise<void> {
    const { version, rollupsUnsafe } = await store.identify();
    const rollsUp = hasComputedTiers(this.layout);
    if (
      rollupsUnsafe &&
      journalDependsOnServer({ settings: this.live.current, sources: this.live.sources })
    ) {
      // This is no `SettingsError`, so a supervisor starts the worker again, and that mends it.
      throw new SluiceError(
        'bad-settings',
        'InfluxDB did not answer at the start, and has turned out to be one that cannot hold a journal. Start the worker again, or set JOURNAL=off',
      );
    }
    if (rollsUp && rollupsUnsafe) throw new SettingsError([rollupsUnsafe]);
    await store.checkAccess();
    const { problems, skipped } = await store.compareWithStored();
    if (problems.length > 0) throw new SettingsError(problems);
    const misplaced = await claimShard(name, this.live.current, this.lifecycle.stopping);
    if (misplaced) throw new SettingsError([misplaced]);
    const markRefused = rollsUp && (await store.reserveMark());
    if (markRefused) throw new SettingsError([markRefused]);
    await store.claimLayout();
    if (skipped) this.log.warn({ shard: name }, skipped);
    this.log.info({ shard: name, url: store.client.url, version }, 'Connected to InfluxDB');
    this.problems.delete(name);
    this.keepPinging(name, store).catch((error: unknown) => this.lifecycle.fail(error));
    this.keepWatchingLayout(name, store).catch((error: unknown) => this.lifecycle.fail(error));
  }

  onApplicationShutdown(): void {
    for (const store of this.stores.values()) store.close();
  }

  /** Ends only by rejecting, when the shutdown begins. */
  private async keepPinging(name: string, store: GuardedStore): Promise<never> {
    const renewPlacement = placementRenewal(store, this.live.current, this.clock);
    for (;;) {
      const waitMs = this.problems.has(name) ? DOWN_PING_INTERVAL_MS : PING_INTERVAL_MS;
      await sleep(this.clock, waitMs, this.lifecycle.stopping);
      try {
        await store.ping();
        this.problems.delete(name);
      } catch (error) {
        this.problems.set(name, (error as Error).message);
        continue;
      }
      await renewPlacement().catch((error: unknown) => {
        this.lifecycle.stopping.throwIfAborted();
        const problem = `The placement record could not be renewed: ${(error as Error).message}`;
        this.log.warn({ shard: name }, problem);
      });
    }
  }

  /** Ends only by rejecting, when the shutdown begins. */
  private async keepWatchingLayout(name: string, store: GuardedStore): Promise<never> {
    for (;;) {
      await sleep(this.clock, LAYOUT_INTERVAL_MS, this.lifecycle.stopping);
      if (this.problems.has(name)) continue;
      await store.watchLayout().catch((error: unknown) => {
        this.lifecycle.stopping.throwIfAborted();
        const problem = `The layout record could not be read: ${(error as Error).message}`;
        this.log.warn({ shard: name }, problem);
      });
    }
  }
}
