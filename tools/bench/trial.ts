import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { flowControlFor } from '#pipeline';
import {
  type Child,
  type Env,
  type Feed,
  type InfluxConfig,
  Rig,
  type Row,
  type Worker,
} from '../../test/support';
import { startTelegraf } from '../../test/support/telegraf';
import { check } from './check';
import { cpuMicros, peakRssMib } from './proc';
import { type Block, liveBody } from './traffic';

/** The earlier build is another checkout's worker, which `--against` names. */
export type Subject = 'floor' | 'unthrottled' | 'Sluice' | 'earlier build' | 'Telegraf';

export interface TrialOptions {
  /** Settings that differ from the defaults. */
  readonly env?: Env;
  readonly influx?: InfluxConfig['data'];
  readonly proxy?: boolean;
}

export interface Cost {
  readonly seconds: number;
  readonly pointsPerSecond: number;
  /** CPU time for each point. */
  readonly workerMicros: number;
  readonly influxMicros: number;
}

/** These rates are so high that the machine sets the pace. */
export const UNLIMITED: Env = {
  INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 1_000_000,
  INFLUXDB_READ_RATE: 100_000,
};

const DEFAULT_FLOW = flowControlFor({ capacityPoints: 500_000, rate: 5000 });
const TICK_MS = 20;
const LONGEST_WAIT_MS = 600_000;

/** One subject, with an InfluxDB and a Pub/Sub of its own. */
export class Trial {
  /** Where CPU profiles go. Sluice's workers write theirs as they exit. */
  static profileDir: string | undefined;
  /** A built checkout to compare with. */
  static earlierDir: string | undefined;
  private readonly feeds: Feed[];
  /** The subject's processes that are running. */
  private readonly processes: Child[] = [];

  private constructor(
    readonly subject: Subject,
    readonly rig: Rig,
  ) {
    this.feeds = [rig.feed];
  }

  static async of<T>(
    subject: Subject,
    { env, influx, proxy = false }: TrialOptions,
    body: (trial: Trial) => Promise<T>,
  ): Promise<T> {
    const config = { data: { 'max-values-per-tag': 0, ...influx } };
    const rig = await Rig.start({ influx: { config }, env, proxy });
    const trial = new Trial(subject, rig);
    try {
      return await body(trial);
    } finally {
      await trial.stop(Trial.profileDir ? 'SIGTERM' : 'SIGKILL');
      await rig.stop();
    }
  }

  get worker(): Worker {
    return this.rig.workers[0];
  }

  get peakRssMib(): number {
    return peakRssMib(this.processes[0].pid);
  }

  /** Starts one more worker, on this subscription unless it is given another. */
  async start(env: Env = {}, feed = this.rig.feed): Promise<void> {
    const { rig, subject } = this;
    if (!this.feeds.includes(feed)) this.feeds.push(feed);
    if (subject === 'Sluice') {
      const nodeArgs = Trial.profileDir ? ['--cpu-prof', '--cpu-prof-dir', Trial.profileDir] : [];
      this.processes.push(await rig.startWorker({ ...feed.env, ...env }, { nodeArgs }));
    } else if (subject === 'earlier build') {
      const program = join(Trial.earlierDir ?? '', 'dist/apps/worker/src/main.js');
      // Every release with a journal has this mode of it, while `auto` is newer.
      this.processes.push(await rig.startWorker({ JOURNAL: '1m', ...env }, { program }));
    } else if (subject === 'Telegraf') {
      const args = ['--config', join(__dirname, 'telegraf.conf')];
      this.processes.push(startTelegraf(args, rig.pubsub, { ...rig.env, ...feed.env }));
    } else {
      const { maxMessages, maxBytes } = DEFAULT_FLOW;
      const baseline = await rig.startWorker(
        { BASELINE: subject, FLOW_CONTROL: JSON.stringify({ maxMessages, maxBytes }) },
        // The worker sets this flag for itself, and it saves the baselines CPU too.
        { program: join(__dirname, 'baseline.mjs'), nodeArgs: ['--no-parallel-scavenge'] },
      );
      this.processes.push(baseline);
    }
    const { streams } = rig.standIn.subscription(feed.subscription);
    await this.processes[0].until(() => streams.size > 0, { what: 'a streaming pull' });
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    await Promise.all(this.processes.splice(0).map((process) => process.stop(signal)));
  }

  publish(body: string | Buffer, publishTimeMs?: number, feed = this.rig.feed): void {
    this.rig.standIn.publish(feed.topic, body, { publishTimeMs });
  }

  /** Publishes in time order, each as if published in its own minute. With partitions, each meter keeps to one. */
  publishLive(block: Block, from: number, to: number, partitions = [this.rig.feed]): void {
    for (let minute = block.firstMinute + from; minute < block.firstMinute + to; minute++) {
      for (let meter = 0; meter < block.meters; meter++) {
        const feed = partitions[meter % partitions.length];
        this.publish(liveBody(block, meter, minute), minute * 60_000, feed);
      }
    }
  }

  /** Calls `send` with 0 up to `count`, spread evenly over the time. */
  async pace(count: number, seconds: number, send: (index: number) => void): Promise<void> {
    const startMs = performance.now();
    for (let index = 0; index < count;) {
      await sleep(TICK_MS);
      const due = Math.min(count, ((performance.now() - startMs) / 1000 / seconds) * count);
      while (index < due) send(index++);
    }
  }

  /** InfluxDB's own counts since it started. */
  async influxCounts(): Promise<{ points: number; queries: number }> {
    const [row] = await this.rig.influx.query('', "SHOW STATS FOR 'httpd'");
    return { points: Number(row.pointsWrittenOK), queries: Number(row.queryReq) };
  }

  /** Waits until all is acked and stored. `points` counts from the start of the trial. */
  async drained(points: number): Promise<void> {
    const { standIn } = this.rig;
    const acked = (): boolean =>
      this.feeds.every(({ subscription }) => standIn.subscription(subscription).backlog === 0);
    await this.processes[0].until(acked, {
      what: 'the acks',
      timeoutMs: LONGEST_WAIT_MS,
      intervalMs: 10,
    });
    // Only the unthrottled baseline acks before it writes.
    if (this.subject !== 'unthrottled') return;
    const stored = async (): Promise<boolean> => (await this.influxCounts()).points >= points;
    await this.worker.until(stored, { what: `InfluxDB to have ${points} points`, intervalMs: 100 });
  }

  /** What the workers and InfluxDB spend while `work` moves these points. */
  async cost(points: number, work: () => Promise<void>): Promise<Cost> {
    const { influx } = this.rig;
    const look = (): number[] => [
      performance.now() / 1000,
      this.processes.reduce((sum, { pid }) => sum + cpuMicros(pid), 0) / points,
      cpuMicros(influx.pid) / points,
    ];
    const before = look();
    await work();
    const [seconds, workerMicros, influxMicros] = look().map((now, i) => now - before[i]);
    return { seconds, pointsPerSecond: points / seconds, workerMicros, influxMicros };
  }

  /** Keeps InfluxDB's CPU profile of the next seconds, if profiles are wanted. */
  async profileInflux(seconds: number): Promise<void> {
    if (!Trial.profileDir) return;
    const reply = await fetch(`${this.rig.influx.url}/debug/pprof/profile?seconds=${seconds}`);
    if (!reply.ok) throw new Error(`InfluxDB gave no profile: ${await reply.text()}`);
    await mkdir(Trial.profileDir, { recursive: true });
    await writeFile(
      join(Trial.profileDir, `influxd-${this.subject}.pprof`),
      Buffer.from(await reply.arrayBuffer()),
    );
  }

  async seriesRead(): Promise<number> {
    const counts = this.rig.workers.map((worker) => worker.metric('sluice_series_read_total'));
    return (await Promise.all(counts)).reduce((sum, count) => sum + count);
  }

  /** Throws unless InfluxDB holds this block and nothing else. The floor stores nothing. */
  async check(block: Block): Promise<void> {
    if (this.subject === 'floor') return;
    const intervals =
      this.subject === 'unthrottled' ? 'none' : (this.rig.env.ROLLUP_INTERVALS ?? '5m');
    const tiers = intervals === 'none' ? [] : String(intervals).split(',');
    const query = (statement: string): Promise<Row[]> => this.rig.query(statement);
    await check(query, block, ['1m', ...tiers]);
  }
}
