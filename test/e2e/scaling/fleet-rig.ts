import { systemClock } from '#common';
import { Fleet } from '#fleet';
import type { Demand } from '#leaky-bucket';
import { type RedisServer, startRedis, until } from '../../support';

/** Points that left at one instant. */
export interface Sent {
  readonly atMs: number;
  readonly points: number;
}

export const LIVE: Demand = { live: 1e9, backfill: 0 };
export const BACKFILL: Demand = { live: 0, backfill: 1e9 };

export const pointsIn = (sent: readonly Sent[], fromMs: number, toMs = Infinity) =>
  sent.reduce((sum, { atMs, points }) => (atMs >= fromMs && atMs < toMs ? sum + points : sum), 0);

/** The most by which any interval's points exceed `rate × T`. */
export function largestBurst(sent: readonly Sent[], rate: number): number {
  let level = 0;
  let largest = 0;
  let lastMs = -Infinity;
  for (const { atMs, points } of sent.toSorted((a, b) => a.atMs - b.atMs)) {
    level = Math.max(0, level - ((atMs - lastMs) / 1000) * rate) + points;
    largest = Math.max(largest, level);
    lastMs = atMs;
  }
  return largest;
}

/** Waits for a stretch at 95% of a rate, so that a busy machine only makes the test longer. */
export function untilRunningAt(sent: () => readonly Sent[], rate: number, seconds = 2) {
  const startMs = performance.now();
  const recent = () => pointsIn(sent(), Math.max(startMs, performance.now() - seconds * 1000));
  return until(() => recent() >= 0.95 * rate * seconds, {
    what: () => `${rate} points a second; the last ${seconds} s had ${recent()}`,
  });
}

/** Workers in this process that share a budget of 1,000 points a second, each on a connection of its own. */
class Rig {
  readonly sent: Sent[] = [];
  private readonly closers: (() => Promise<void>)[] = [];

  constructor(private readonly redisUrl: string) {}

  async join({ redisUrl = this.redisUrl, ...budget }: Joining = {}) {
    const { shard = 'default', url = 'http://127.0.0.1:8086', ...terms } = budget;
    const lines: string[] = [];
    const log = (_: object, line: string) => void lines.push(line);
    const fleet = new Fleet({
      ...{ url: redisUrl, shards: [{ name: shard, url }], bucket: 'meters' },
      ...{ rate: 1000, burstSeconds: 0.1, ...terms },
      log: { info: log, warn: log },
      clock: systemClock,
    });
    const [allowance] = fleet.allowances;
    await fleet.start();

    const sent: Sent[] = [];
    let work = new AbortController();
    const drain = async (demand: Demand, signal: AbortSignal) => {
      while (!signal.aborted) {
        const points = await allowance.acquire(demand, signal).catch((error: unknown) => {
          if (signal.aborted) return 0;
          throw error;
        });
        for (const list of [sent, this.sent]) list.push({ atMs: performance.now(), points });
      }
    };
    const rest = () => work.abort();
    const want = (demand: Demand) => {
      rest();
      work = new AbortController();
      void drain(demand, work.signal);
    };
    const close = () => {
      rest();
      return fleet.close();
    };
    this.closers.push(close);
    return { allowance, lines, sent, want, rest, close };
  }

  async joinMany(count: number) {
    const workers = await Promise.all(Array.from({ length: count }, () => this.join()));
    await until(() => workers.every(({ allowance }) => allowance.state.workers === count));
    return workers;
  }

  /** Waits until the fleet has sent `points` more, and gives the time at which it began. */
  async send(points: number): Promise<number> {
    const startMs = performance.now();
    await until(() => pointsIn(this.sent, startMs) >= points);
    return startMs;
  }

  async close(): Promise<void> {
    await Promise.all(this.closers.map((close) => close()));
  }
}

type Joining = Partial<
  Record<'redisUrl' | 'shard' | 'url' | 'bucket', string> & Record<'rate' | 'burstSeconds', number>
>;

/** A test on a Redis of its own. These mostly wait, so several run at once. */
export function onRedis(
  name: string,
  test: (rig: Rig, redis: RedisServer) => Promise<void>,
  args: string[] = [],
): void {
  it.concurrent(name, async () => {
    const redis = await startRedis({ args });
    const rig = new Rig(redis.url);
    try {
      await test(rig, redis);
    } finally {
      await redis.stop();
      await rig.close();
    }
  });
}
