import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { BACKFILL, largestBurst, LIVE, onRedis, pointsIn, untilRunningAt } from './fleet-rig';
import { LOOPBACK, type RedisServer, until } from '../../support';

/** `rate × burst + 1`, and one point for the difference between Redis's clock and this one. */
const BURST = 102;

async function scriptCalls(redis: RedisServer): Promise<number> {
  const client = new Redis(redis.url);
  const stats = await client.info('commandstats').finally(() => client.disconnect());
  return Number(/cmdstat_time:calls=(\d+)/.exec(stats)![1]);
}

describe('a fleet on one budget', () => {
  onRedis(
    'holds the rate for the sum, uses it, splits it evenly and asks in batches',
    async (rig, redis) => {
      const workers = await Promise.all([rig.join(), rig.join(), rig.join()]);
      const callsBefore = await scriptCalls(redis);
      for (const worker of workers) worker.want(LIVE);
      await untilRunningAt(() => rig.sent, 1000);

      const total = pointsIn(rig.sent, 0);
      expect(largestBurst(rig.sent, 1000)).toBeLessThanOrEqual(BURST);
      for (const { sent } of workers) expect(pointsIn(sent, 0) / total).toBeGreaterThan(0.2);
      expect((await scriptCalls(redis)) - callsBefore).toBeLessThan(total / 5);
    },
  );

  onRedis("gives an idle worker's share to the busy one, and banks no idle time", async (rig) => {
    const [busy] = await rig.joinMany(3);
    busy.want(BACKFILL);
    await untilRunningAt(() => busy.sent, 1000, 1);
    expect(largestBurst(rig.sent, 1000)).toBeLessThanOrEqual(BURST);
  });

  onRedis('sends only a heartbeat while idle', async (rig, redis) => {
    const { allowance } = await rig.join();
    const [callsBefore, startMs] = [await scriptCalls(redis), performance.now()];
    await allowance.acquire({ live: 1, backfill: 0 });
    await sleep(1000);
    const beats = Math.ceil((performance.now() - startMs) / 2000);
    expect((await scriptCalls(redis)) - callsBefore).toBeLessThanOrEqual(3 + beats);
  });

  onRedis(
    "puts one worker's live points before the others' backfill, which keeps a fifth",
    async (rig) => {
      const [live, ...others] = await Promise.all([rig.join(), rig.join(), rig.join()]);
      for (const other of others) other.want(BACKFILL);
      live.want(LIVE);
      const startMs = await rig.send(3000);

      const shareOf = (worker: typeof live) =>
        pointsIn(worker.sent, startMs) / pointsIn(rig.sent, startMs);
      expect(shareOf(live)).toBeGreaterThan(0.7);
      expect(shareOf(live)).toBeLessThan(0.84);
      for (const other of others) expect(shareOf(other)).toBeGreaterThan(0.05);
    },
  );

  onRedis(
    'does not let a few live points carry backfill past a worker full of live ones',
    async (rig) => {
      const [live, mixed] = await Promise.all([rig.join(), rig.join()]);
      live.want(LIVE);
      mixed.want({ live: 4, backfill: 1e9 });
      const startMs = await rig.send(1500);
      expect(pointsIn(live.sent, startMs) / pointsIn(rig.sent, startMs)).toBeGreaterThan(0.75);
      expect(pointsIn(mixed.sent, startMs)).toBeGreaterThan(0);
    },
  );

  onRedis('holds the bound when grants arrive late', async (rig, redis) => {
    const slowLink = createServer((worker) => {
      const server = connect(redis.port, LOOPBACK);
      worker.pipe(server);
      server.on('data', (reply) => setTimeout(() => worker.write(reply), 150));
      for (const socket of [worker, server]) socket.on('error', () => undefined);
    }).listen(0, LOOPBACK);
    await once(slowLink, 'listening');
    const redisUrl = `redis://${LOOPBACK}:${(slowLink.address() as AddressInfo).port}`;
    const workers = await Promise.all([rig.join({ redisUrl }), rig.join({ redisUrl }), rig.join()]);
    for (const worker of workers) worker.want(LIVE);
    await until(() => workers.every(({ sent }) => sent.length >= 5));
    await rig.close();
    slowLink.close();
    expect(largestBurst(rig.sent, 1000)).toBeLessThanOrEqual(BURST);
  });

  onRedis('hands out a fractional rate one point at a time, in turn', async (rig) => {
    const workers = await Promise.all([rig.join({ rate: 2.5 }), rig.join({ rate: 2.5 })]);
    for (const worker of workers) worker.want(LIVE);
    await rig.send(6);
    expect(largestBurst(rig.sent, 2.5)).toBeLessThanOrEqual(1.26);
    for (const { sent } of workers) expect(pointsIn(sent, 0)).toBeGreaterThanOrEqual(2);
  });

  onRedis('slows only the worker that backs off', async (rig) => {
    const [slow, other] = await Promise.all([rig.join(), rig.join()]);
    slow.allowance.setShare(0.2);
    for (const worker of [slow, other]) worker.want(LIVE);
    await untilRunningAt(() => rig.sent, 1000, 1.5);
    expect(largestBurst(slow.sent, 200)).toBeLessThanOrEqual(2 * 21);
    expect(pointsIn(slow.sent, 0)).toBeGreaterThan(0);
    expect([slow, other].map(({ allowance }) => allowance.state.share)).toEqual([0.1, 1]);
  });

  onRedis('follows the lowest rate until every worker has the new one', async (rig) => {
    const workers = await Promise.all([rig.join({ rate: 200 }), rig.join({ rate: 200 })]);
    for (const worker of workers) worker.want(LIVE);
    workers[0].allowance.setRate(1000);
    await rig.send(200);
    expect(largestBurst(rig.sent, 200)).toBeLessThanOrEqual(22);
    workers[1].allowance.setRate(1000);
    await untilRunningAt(() => rig.sent, 1000, 1);
  });

  onRedis(
    'keeps a budget for each shard, address, InfluxDB bucket and Redis database',
    async (rig, redis) => {
      await rig.join();
      for (const other of [
        { shard: 'b' },
        { url: 'http://127.0.0.1:8087' },
        { bucket: 'staging' },
        { redisUrl: `${redis.url}/1` },
      ]) {
        expect((await rig.join(other)).allowance.state.workers).toBe(1);
      }
      expect((await rig.join()).allowance.state).toEqual({ connected: true, workers: 2, share: 1 });
    },
  );

  onRedis('stops waiting on abort, and stops counting a worker that closes', async (rig) => {
    const leaver = await rig.join({ rate: 0.001 });
    const waiting = leaver.allowance.acquire(LIVE, AbortSignal.timeout(50));
    await expect(waiting).rejects.toMatchObject({ name: 'TimeoutError' });
    await leaver.close();
    const { allowance } = await rig.join();
    expect(allowance.state.workers).toBe(1);
    expect(await allowance.acquire({ live: 2, backfill: 1 })).toBe(3);
  });
});
