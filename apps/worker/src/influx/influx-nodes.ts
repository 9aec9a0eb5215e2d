import { setMaxListeners } from 'node:events';
import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import type { Logger } from 'pino';
import { sleep, SluiceError, systemClock as clock } from '#common';
import { layoutOf, SettingsError } from '#config';
import {
  claimShard,
  GuardedStore,
  type Heartbeat,
  keepSending,
  newHeartbeat,
  type Node,
  openNodes,
  readHeartbeats,
  sendHeartbeat,
} from '#control';
import { journalDependsOnServer } from '#influx';
import { hasComputedTiers, type Layout } from '#readings';
import { StoreError } from '#storage';
import { Lifecycle } from '../config/lifecycle';
import { LiveSettings } from '../config/live-settings';
import { LOG } from '../config/tokens';

const PING_INTERVAL_MS = 5000;
/** A node that is down is pinged more often, so that its return is noticed soon. */
const DOWN_PING_INTERVAL_MS = 1000;

export interface WorkerNode extends Node {
  /** The store that readings are written through. */
  readonly guarded: GuardedStore;
  /** Why the node does not answer pings, or has not been approved yet. */
  problem: string | undefined;
}

/** The InfluxDB nodes: whether each fits the settings, and whether it answers. */
@Injectable()
export class InfluxNodes implements OnApplicationShutdown {
  readonly layout: Layout;
  readonly all: readonly WorkerNode[];
  /** What this worker says of itself to commands and to other workers. */
  heartbeat: Heartbeat;

  constructor(
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(LOG) private readonly log: Logger,
  ) {
    const settings = live.current;
    this.layout = layoutOf(settings);
    this.heartbeat = newHeartbeat(settings.STANDBY ? 'standby' : 'active');
    const context = { settings, log, onFatal: (error: Error): void => lifecycle.fail(error) };
    this.all = openNodes(settings, { group: settings.WRITER_GROUP, clock, log }).map((node) => ({
      ...node,
      guarded: new GuardedStore(node, context),
      problem: 'Connecting to InfluxDB',
    }));
    // Each node waits on this signal, and Node warns of a leak at more than ten listeners.
    setMaxListeners(0, lifecycle.stopping);
  }

  named(shard: string): WorkerNode {
    return this.all.filter(({ name }) => name === shard)[0];
  }

  /**
   * Throws a `SettingsError` if writing to a node would do harm, and a `StoreError` if that cannot
   * be told yet. From then on the node is pinged, and gets heartbeats.
   */
  async approve(node: WorkerNode): Promise<void> {
    const { name, store } = node;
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
    const misplaced = await claimShard(node, this.all, this.live.current);
    if (misplaced) throw new SettingsError([misplaced]);
    await node.guarded.claim();
    await node.guarded.keepUp();
    const markRefused = rollsUp && (await store.reserveMark());
    if (markRefused) throw new SettingsError([markRefused]);
    if (skipped) this.log.warn({ shard: name }, skipped);
    this.log.info({ shard: name, url: store.client.url, version }, 'Connected to InfluxDB');
    node.problem = undefined;
    this.keepPinging(node).catch((error: unknown) => this.lifecycle.fail(error));
    void keepSending(clock, this.lifecycle.stopping, () => this.beat(node));
  }

  /** Sends the heartbeat now, to every node that answers. */
  async announce(): Promise<void> {
    await Promise.any(
      this.answering().map(({ control }) => sendHeartbeat(control, this.heartbeat)),
    );
  }

  /** The latest heartbeat of each worker of this group that is alive. */
  readHeartbeats(): Promise<Heartbeat[]> {
    return readHeartbeats(this.answering()[0].control);
  }

  /** The time by the clock of the node whose heartbeats are read. */
  nowMs(): number {
    return this.answering()[0].store.nowMs();
  }

  /** Leaves a small fact in the control record, for every worker to find. */
  async note(key: string, value: string): Promise<void> {
    await this.answering()[0].control.update(({ notes }) =>
      notes[key] === value ? undefined : { notes: { ...notes, [key]: value } },
    );
  }

  async noted(key: string): Promise<string | undefined> {
    return (await this.answering()[0].control.read()).notes[key];
  }

  onApplicationShutdown(): void {
    for (const { store } of this.all) store.close();
  }

  /** The approved nodes that answer, in an order that is the same for every worker. There is at least one. */
  private answering(): Node[] {
    const nodes = this.all.filter(({ problem }) => problem === undefined);
    if (nodes.length > 0) return nodes.sort((a, b) => (a.name < b.name ? -1 : 1));
    throw new StoreError({ kind: 'unavailable', detail: this.all[0].problem ?? '' });
  }

  /** Ends only by rejecting, when the shutdown begins. */
  private async keepPinging(node: WorkerNode): Promise<never> {
    for (;;) {
      const waitMs = node.problem ? DOWN_PING_INTERVAL_MS : PING_INTERVAL_MS;
      await sleep(clock, waitMs, this.lifecycle.stopping);
      try {
        await node.store.identify();
        node.problem = undefined;
      } catch (error) {
        node.problem = (error as Error).message;
      }
    }
  }

  /** A heartbeat that fails is not logged, since pings and writes report why the node fails. */
  private async beat({ name, store, control, guarded, problem }: WorkerNode): Promise<void> {
    if (problem !== undefined) return;
    store.client.checkWelcome();
    const keptUp = guarded.keepUp().catch((error: unknown) => {
      if (this.lifecycle.stopping.aborted) return;
      const warning = `The control record could not be read or renewed: ${(error as Error).message}`;
      this.log.warn({ shard: name }, warning);
    });
    await Promise.all([sendHeartbeat(control, this.heartbeat), keptUp]);
  }
}
