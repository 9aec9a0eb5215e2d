import { largestBurst, type Sent, untilRunningAt } from './fleet-rig';
import { DAY, readings } from './shard-rig';
import { type RedisServer, startRedis } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs();
let redis: RedisServer;

beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

describe('three workers on one budget', () => {
  it('send no faster than the rate, and use it, through the death of Redis and of a worker', async () => {
    const rig = await newRig({
      env: {
        REDIS_URL: redis.url,
        INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 1000,
        PUBSUB_MAX_MESSAGES: 15,
        ROLLUP_FLUSH_INTERVAL_MS: 200,
      },
    });
    const nodeArgs = ['--require', require.resolve('./fleet-stamp-requests.cjs')];
    const workers = await Promise.all([1, 2, 3].map(() => rig.startWorker({}, { nodeArgs })));
    const sent = (): Sent[] =>
      rig.proxy.requests.map((each) => ({ atMs: each.atMs, points: each.count('usage_journal') }));

    // Each device's messages go to different workers and meet in the middle of a window.
    let messages = 0;
    const topUp = setInterval(() => {
      for (; rig.subscription.backlog < 55; messages++) {
        const from = DAY + 60 * 102 * Math.floor(messages / 7);
        rig.standIn.publish(rig.feed.topic, readings(`meter-${messages % 7}`, from, 102));
      }
    }, 50);
    try {
      await untilRunningAt(sent, 1000, 3);

      await redis.kill();
      await Promise.all(workers.map((worker) => worker.logged(/Redis .* is away.* 33\.3%/)));
      await untilRunningAt(sent, 1000);
      for (const worker of workers) expect((await worker.get('/readyz')).status).toBe(200);

      await redis.restart();
      await Promise.all(workers.map((worker) => worker.logged(/Redis .* is back/)));
      await workers[0].kill();
      await untilRunningAt(sent, 1000);
    } finally {
      clearInterval(topUp);
    }
    await rig.allAcked();

    // The workers' own stamps are judged, not the times of arrival. The proxy runs in this process,
    // and after a pause it takes in all the requests that have queued up at one instant.
    const stamped = rig.proxy.requests.map((each) => ({
      atMs: Number(each.headers['x-sent-at-ms']),
      points: each.count('usage_journal'),
    }));
    expect(largestBurst(stamped, 1000)).toBeLessThanOrEqual(300);
    expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(102 * messages);
    expect((await rig.checkRollups()).differences).toEqual([]);
    expect(await workers[1].stop()).toEqual({ code: 0, signal: null });
  });
});
