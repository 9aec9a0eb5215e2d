import type { CreateSubscriptionOptions } from '@google-cloud/pubsub';
import type { LeaseOptions, StandIn, StandInSubscription } from './stand-in';
import type { Env } from './child';
import { type RunOptions, type RunResult, runSluice } from './cli';
import { type FaultProxy, startFaultProxy } from './fault-proxy';
import { tempDir } from './files';
import type { Row } from './influx-client';
import type { Influxd } from './influxd/influxd';
import { type InfluxdOptions, startInfluxd } from './influxd/start';
import { type Feed, type PubSubServer, startPubSub, startStandIn } from './pubsub';
import { checkRollups, type RollupCheck, type RollupCheckOptions } from './rollup-check';
import { until } from './until';
import { startWorker, type Worker, type WorkerOptions } from './worker';

export interface RigOptions {
  /** A running server to share, or the options for a new one. */
  readonly influx?: Influxd | InfluxdOptions;
  /** A running server to share, or 'any' for the emulator where installed. Unset, a new stand-in. */
  readonly pubsub?: PubSubServer | 'any';
  /** For a new stand-in. By default a dead worker's messages come back after a second. */
  readonly leases?: LeaseOptions;
  readonly subscription?: CreateSubscriptionOptions;
  /** Settings for every worker and command. */
  readonly env?: Env;
  /** `false` connects straight to InfluxDB. */
  readonly proxy?: boolean;
}

type Stop = () => Promise<unknown>;

/** A fresh database behind a fault proxy, a fresh topic and subscription, and workers on them. */
export class Rig {
  /** The working directory of its workers and commands, so where dead-letter files go. */
  readonly cwd = tempDir('rig');
  readonly workers: Worker[] = [];

  private constructor(
    readonly influx: Influxd,
    readonly database: string,
    readonly proxy: FaultProxy,
    readonly pubsub: PubSubServer,
    readonly feed: Feed,
    readonly env: Env,
    private readonly stops: Stop[],
  ) {}

  static async start(options: RigOptions = {}): Promise<Rig> {
    const stops: Stop[] = [];
    const owned = <T extends { stop: Stop }>(server: T): T => {
      stops.unshift(() => server.stop());
      return server;
    };
    try {
      const { influx: given = {}, pubsub: kind, leases = { closedStreamLeaseMs: 1000 } } = options;
      const influx = 'url' in given ? given : owned(await startInfluxd(given));
      const pubsub =
        typeof kind === 'object'
          ? kind
          : owned(await (kind ? startPubSub() : startStandIn(leases)));
      const proxy = owned(await startFaultProxy(influx.url));
      const database = await influx.createDatabase();
      const feed = await pubsub.createFeed(options.subscription);
      const env = {
        ...feed.env,
        ...influx.env,
        INFLUXDB_URL: options.proxy === false ? influx.url : proxy.url,
        INFLUXDB_BUCKET: database,
        ...options.env,
      };
      return new Rig(influx, database, proxy, pubsub, feed, env, stops);
    } catch (error) {
      for (const stop of stops) await stop();
      throw error;
    }
  }

  get standIn(): StandIn {
    if (this.pubsub.standIn) return this.pubsub.standIn;
    throw new Error('This rig is on the emulator, which has no counts and no faults.');
  }

  /** The stand-in's side of the subscription: counts, hooks and faults of delivery. */
  get subscription(): StandInSubscription {
    return this.standIn.subscription(this.feed.subscription);
  }

  /** Starts a worker and waits until it is ready. An `undefined` value unsets a setting. */
  async startWorker(env?: Env, options?: WorkerOptions): Promise<Worker> {
    return (await this.spawnWorker(env, options)).ready();
  }

  /** Starts a worker that may never be ready. */
  async spawnWorker(env?: Env, options?: WorkerOptions): Promise<Worker> {
    const worker = await startWorker({ ...this.env, ...env }, { cwd: this.cwd, ...options });
    this.workers.push(worker);
    return worker;
  }

  sluice(args: readonly string[], options: RunOptions = {}): Promise<RunResult> {
    return runSluice(args, { cwd: this.cwd, ...options, env: { ...this.env, ...options.env } });
  }

  /** One message for each body. */
  publish(...bodies: unknown[]): Promise<string[]> {
    return this.feed.publishAll(bodies);
  }

  /** Waits until every message is acked. Needs the stand-in. */
  async allAcked(timeoutMs?: number): Promise<void> {
    const what = () => `${this.subscription.backlog} more acks.${this.workerOutput()}`;
    await until(() => this.subscription.backlog === 0, { what, timeoutMs });
  }

  /** Waits until the rollups cover this many minutes. Works on the emulator too. */
  async rolledUp(minutes: number, { measurement = 'usage_5m', timeoutMs = 60_000 } = {}) {
    let samples = 0;
    const covered = async () =>
      (samples = await this.influx.sum(this.database, measurement, 'samples')) >= minutes;
    const what = () =>
      `${minutes} samples in ${measurement}, not ${samples}.${this.workerOutput()}`;
    await until(covered, { what, timeoutMs, intervalMs: 200 });
  }

  query(statement: string): Promise<Row[]> {
    return this.influx.query(this.database, statement);
  }

  points(measurement: string): Promise<Row[]> {
    return this.influx.points(this.database, measurement);
  }

  checkRollups(options?: RollupCheckOptions): Promise<RollupCheck> {
    return checkRollups(this.influx, this.database, options);
  }

  /** Kills its workers and stops the servers that it started. */
  async stop(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.kill()));
    for (const stop of this.stops.splice(0)) await stop();
  }

  private workerOutput(): string {
    return this.workers.map(({ pid, tail }) => `\nWorker ${pid} last said:\n${tail}`).join('');
  }
}
