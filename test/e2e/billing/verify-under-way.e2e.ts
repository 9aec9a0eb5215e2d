import { systemClock } from '#common';
import { LocalAllowance } from '#leaky-bucket';
import { Cache, RollupWriter, Touched } from '#rollup';
import { Connection } from '#storage';
import { seriesOf, storeFor } from '../influxdb/influx-rig';
import { faults, readOf, startSluice, until, writeOf } from '../../support';
import {
  DAY,
  db,
  envWith,
  EVER,
  influx,
  minutes,
  ones,
  proxy,
  rollup,
  stored,
  T,
  useInflux,
  verify,
} from './verify-rig';

useInflux();

describe('beside a worker', () => {
  it('a difference that is gone or has changed on the second read is none', async () => {
    await influx.write(db, minutes('a', T, ones(7)));
    // The check of the settings reads the rollups too, but names no device.
    const first = proxy.on(
      (request) => readOf('usage_5m')(request) && request.statement.includes("'a'"),
      faults.holdReply(),
      { times: 1 },
    );
    const verifying = verify(DAY);
    await until(() => first.hits.at(0)?.upstreamStatus);
    await influx.write(db, [rollup('a', T, 'usage=5,samples=5i'), ...minutes('a', T + 7, [1])]);
    first.release();
    expect(await verifying).toMatchObject({
      code: 0,
      findings: [],
      summary: { changingWindows: 1 },
    });
  });

  it("a repair that overwrites the worker's newer rollup notices and mends it", async () => {
    await influx.write(db, minutes('a', T, ones(4)));
    const stale = proxy.on(writeOf('usage_5m'), faults.hold(), { times: 1 });
    const repairing = verify([...DAY, '--repair']);
    await until(() => stale.hits.length > 0);

    const store = storeFor({ ...influx.env, INFLUXDB_BUCKET: db, WRITER_GROUP: 'east' });
    const worker = new RollupWriter({
      store,
      layout: store.layout,
      connection: new Connection({ clock: systemClock, signal: new AbortController().signal }),
      cache: new Cache(store.layout, 0),
      readAllowance: new LocalAllowance(systemClock, 1000, 1),
      settleMs: 0,
    });
    await worker.start();
    await influx.write(db, minutes('a', T + 4, [6]));
    const touched = new Touched();
    touched.add(seriesOf('a'), [T]);
    await worker.roll(touched);
    expect(worker.stats.otherWriters).toBe(1);

    stale.release();
    expect(await repairing).toMatchObject({ code: 0 });
    expect(await stored()).toEqual([[10, 5]]);
  });

  it('an interrupted repair finishes what it has begun, and says that it stopped', async () => {
    await influx.write(db, [...minutes('a', T, [1]), ...minutes('a', T + 50 * 1440, [1])]);
    const write = proxy.on(writeOf('usage_5m'), faults.hold(), { times: 1 });
    const child = startSluice(['verify', ...EVER, '--repair'], { env: envWith({}) });
    await child.until(() => write.hits.length > 0);
    child.signal('SIGINT');
    await child.until(() => child.tail.includes('Finishing'));
    write.release();
    expect(await child.exited).toMatchObject({ code: 1 });
    expect(child.tail).toContain('Stopped before the end, with 1 difference found, 1 repaired.');
  });
});

// A busy machine only lengthens these waits.
it('counts a long series as several against the read rate', async () => {
  await influx.write(db, minutes('a', T - 600, ones(1441)));
  await verify(DAY, { ROLLUP_INTERVALS: 'none', JOURNAL: 'off', INFLUXDB_READ_RATE: 50 });
  const day = proxy.requests.findIndex(({ statement }) => /'a'.*GROUP BY \*$/.test(statement));
  expect(proxy.requests[day + 1].atMs - proxy.requests[day].atMs).toBeGreaterThan(350);
});

it('repairs at the leak rate, and outlasts a failed request', async () => {
  await influx.write(db, minutes('a', T, ones(300)));
  const failed = proxy.on(readOf('usage_1m'), faults.reply(503), { times: 1 });
  const env = { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 100 };
  expect(await verify([...DAY, '--repair'], env)).toMatchObject({ summary: { repaired: 60 } });
  const [mark] = proxy.requests.filter(writeOf('usage_writers'));
  const writes = proxy.requests.filter(writeOf('usage_5m'));
  expect(failed.hits).toHaveLength(1);
  expect(Math.max(...writes.map((write) => write.count('usage_5m')))).toBeLessThanOrEqual(11);
  expect(writes.at(-1)!.atMs - mark.atMs).toBeGreaterThan(480);
});
