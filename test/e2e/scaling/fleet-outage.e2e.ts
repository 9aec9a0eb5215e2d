import { Redis } from 'ioredis';
import { probeRedis } from '#fleet';
import { largestBurst, LIVE, onRedis, untilRunningAt } from './fleet-rig';
import { type RedisServer, until } from '../../support';

const OUTAGES: Record<string, Record<'begin' | 'end', (redis: RedisServer) => unknown>> = {
  killed: { begin: (redis) => redis.kill(), end: (redis) => redis.restart() },
  frozen: { begin: (redis) => redis.signal('SIGSTOP'), end: (redis) => redis.signal('SIGCONT') },
};

describe('a fleet whose Redis is away', () => {
  for (const [how, { begin, end }] of Object.entries(OUTAGES)) {
    onRedis(`carries on in shares, says so once and rejoins: ${how}`, async (rig, redis) => {
      const workers = await Promise.all([rig.join(), rig.join(), rig.join()]);
      const states = () => workers.map(({ allowance }) => allowance.state);
      for (const worker of workers) worker.want(LIVE);
      await rig.send(300);

      await begin(redis);
      await until(() => states().every(({ connected }) => !connected));
      expect(states()).toEqual(Array(3).fill({ connected: false, workers: 3, share: 1 / 3 }));
      await untilRunningAt(() => rig.sent, 1000, 1);

      await end(redis);
      await until(() => states().every(({ connected, share }) => connected && share === 1));
      await rig.send(300);
      // The 300 points are the most that three workers may send in a second above the rate.
      expect(largestBurst(rig.sent, 1000)).toBeLessThanOrEqual(300);
      for (const { lines } of workers) {
        expect(lines).toEqual([
          expect.stringContaining('Sharing the leak rate'),
          expect.stringMatching(/is away .* takes 33\.3% of the leak rate.* 3 workers/),
          expect.stringContaining('is back'),
        ]);
      }
    });
  }

  onRedis('starts on a tenth of the rate, and joins when Redis appears', async (rig, redis) => {
    await redis.kill();
    const { allowance, lines, want } = await rig.join();
    want(LIVE);
    await rig.send(100);
    expect(largestBurst(rig.sent, 100)).toBeLessThanOrEqual(12);
    expect(allowance.state).toEqual({ connected: false, workers: undefined, share: 0.1 });
    expect(lines).toEqual([expect.stringMatching(/ECONNREFUSED.* takes 10% .* unknown/)]);
    expect((await probeRedis(redis.url)).problem).toContain('ECONNREFUSED');

    await redis.restart();
    await until(() => allowance.state.workers === 1);
    expect(allowance.state).toEqual({ connected: true, workers: 1, share: 1 });
  });

  onRedis(
    'counts a server that forbids the script as away, until it allows it',
    async (rig, redis) => {
      const admin = new Redis(redis.url);
      await admin.acl('SETUSER', 'default', '-@scripting');
      const { allowance, lines } = await rig.join();
      expect(await allowance.acquire({ live: 1, backfill: 0 })).toBe(1);
      expect((await probeRedis(redis.url)).problem).toContain('NOPERM');

      await admin.acl('SETUSER', 'default', '+@scripting').finally(() => admin.disconnect());
      await until(() => allowance.state.connected);
      expect(lines).toEqual([
        expect.stringContaining('NOPERM'),
        expect.stringContaining('is back'),
      ]);
    },
  );

  onRedis(
    'signs in with the password of the URL, and never shows it',
    async (rig, redis) => {
      const signedIn = (password: string) => redis.url.replace('//', `//:${password}@`);
      const right = await rig.join({ redisUrl: signedIn('s3cret%2F1') });
      const wrong = await rig.join({ redisUrl: signedIn('s3cret2') });
      const urls = ['s3cret%2F1', 's3cret2'].map(signedIn);
      const probes = await Promise.all(urls.map(probeRedis));

      expect([right, wrong].map(({ allowance }) => allowance.state.connected)).toEqual([
        true,
        false,
      ]);
      expect(wrong.lines).toEqual([expect.stringContaining('WRONGPASS')]);
      expect(probes.map(({ problem }) => problem)).toEqual([
        undefined,
        expect.stringContaining('WRONGPASS'),
      ]);
      expect(JSON.stringify([right.lines, wrong.lines, probes])).not.toContain('s3cret');
    },
    ['--requirepass', 's3cret/1'],
  );
});
