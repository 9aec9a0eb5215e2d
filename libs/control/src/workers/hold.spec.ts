import { sleep } from '#common';
import { LAYOUT_SETTINGS, loadSettings } from '#config';
import { type Store, StoreError } from '#storage';
import { MemoryRecords, MemoryRecordServer } from '../../../../test/support/memory-records';
import { reviseLayouts } from '../layout/agreement';
import { migrated } from '../record/changes';
import { ControlRecord } from '../record/control-record';
import { GuardedStore } from './guarded-store';
import { type Command, type Hold, holdWorkers, whileRepairing } from './hold';
import { keepSending, newHeartbeat, sendHeartbeat } from './signals';
import { FakeClock } from '../../../../test/support/fake-clock';

const MINUTES_ONLY = { JOURNAL: 'off', ROLLUP_INTERVALS: 'none' };

/** A worker and commands on one server, which answers each of the worker's queries after `latencyMs`. */
async function world(latencyMs = 10, env: Record<string, string> = {}) {
  const clock = new FakeClock();
  const server = new MemoryRecordServer(clock);
  const connect = (more = {}, records = new MemoryRecords(server)) => {
    const { settings } = loadSettings([...LAYOUT_SETTINGS, 'WRITER_GROUP'], {
      env: { ...env, ...more },
      directory: __dirname,
    });
    return { name: 'default', records, control: new ControlRecord(records, settings, clock) };
  };
  const worker = connect();
  const writes: { fromMs: number; toMs: number; kind: string }[] = [];
  const current = { takesMs: 0, fromMs: NaN, toMs: NaN };
  const store = {
    async write() {
      current.fromMs = clock.monotonicMs();
      await sleep(clock, current.takesMs);
      current.toMs = clock.monotonicMs();
      return { kind: 'stored' };
    },
    readMarks: () => Promise.resolve({ others: new Map(), oldestOwn: undefined }),
  } as unknown as Store;
  const fatal: string[] = [];
  const log = { debug() {}, info() {}, warn() {}, error() {} };
  const guarded = new GuardedStore(
    { ...worker, store },
    { settings: { INFLUXDB_URL: 'memory' }, log, onFatal: (error) => fatal.push(error.message) },
  );
  await guarded.claim();
  // The worker has run for a while, so its own revision is no news.
  await clock.advance(60_000);
  if (env !== MINUTES_ONLY) await guarded.keepUp();
  worker.records.latencyMs = latencyMs;

  async function keepWriting(count: number, takesMs: number) {
    while (writes.length < count) {
      Object.assign(current, { takesMs, fromMs: NaN, toMs: NaN });
      const { kind } = await guarded.write(0, []);
      writes.push({ fromMs: current.fromMs, toMs: current.toMs, kind });
    }
  }
  async function writeOnce(takesMs = 10) {
    void keepWriting(writes.length + 1, takesMs);
    await clock.advance(10_000);
    return writes[writes.length - 1];
  }
  const worked = { fromMs: NaN, toMs: NaN };
  const work = (takesMs: number) => async () => {
    worked.fromMs = clock.monotonicMs();
    await sleep(clock, takesMs);
    worked.toMs = clock.monotonicMs();
  };
  /** Resolves with the command's error, or with `done`. */
  const command = (name: Command, run: (hold: Hold) => Promise<unknown>, nodes = [connect()]) =>
    holdWorkers(nodes, name, run).then(
      () => 'done',
      (error: unknown) => (error as Error).message,
    );
  async function finish<T>(promise: Promise<T>) {
    let ended = false;
    void promise.finally(() => (ended = true));
    await clock.advanceUntil(() => ended, 600_000);
    return promise;
  }
  const seesChange = async () => (await guarded.readMarks(1)).others.size > 0;
  return {
    clock,
    server,
    connect,
    worker,
    guarded,
    fatal,
    writes,
    keepWriting,
    writeOnce,
    worked,
    work,
    command,
    finish,
    seesChange,
  };
}

describe('a hold', () => {
  test('delays only the first write to a distant server while there is none, at a query a second', async () => {
    const { clock, writes, keepWriting, worker } = await world(1000);
    const before = worker.records.reads;
    void keepWriting(20, 1000);
    await clock.advance(21_000);
    expect(writes).toHaveLength(20);
    expect(worker.records.reads - before).toBeLessThanOrEqual(21);
  });

  test.each([
    [10, 100, 2000],
    [1000, 1000, 2000],
    [10, 7000, 2000],
    [6000, 100, 2000],
    [10, 1000, 60_000],
  ])(
    'with queries of %i ms, confirms no write of %i ms that met work of %i ms',
    async (latency, takes, lasts) => {
      const { clock, writes, keepWriting, worked, work, command } = await world(latency);
      void keepWriting(80, takes);
      await clock.advance(1500);
      void command('delete', work(lasts));
      await clock.advance(120_000);
      const stored = writes.filter(({ kind }) => kind === 'stored');
      const met = stored.filter(({ fromMs, toMs }) => toMs > worked.fromMs && fromMs < worked.toMs);
      expect(met).toEqual([]);
      expect(stored.at(-1)?.fromMs).toBeGreaterThan(worked.toMs);
    },
  );

  test('has a worker that slept through it drop its cache, once', async () => {
    const run = await world();
    await run.writeOnce();
    expect(await run.seesChange()).toBe(false);
    await run.finish(run.command('delete', run.work(1000)));
    await run.clock.advance(600_000);
    await run.writeOnce();
    expect([await run.seesChange(), await run.seesChange()]).toEqual([true, false]);
  });

  test('works from a group that has no series, when InfluxDB takes no more', async () => {
    const run = await world();
    run.server.full = true;
    const deleting = run.command('delete', run.work(5000), [run.connect({ WRITER_GROUP: 'new' })]);
    await run.clock.advance(4500);
    expect((await run.writeOnce()).fromMs).toBeGreaterThanOrEqual(run.worked.toMs);
    expect([await deleting, await run.seesChange()]).toEqual(['done', true]);
  });

  test('that cannot be renewed fails its command before workers go on, and they drop their caches', async () => {
    const run = await world();
    const deleter = run.connect();
    let failedAtMs = NaN;
    const deleting = run.command(
      'delete',
      async (hold) => {
        deleter.records.failing.writes = 'unavailable';
        for (;;) {
          failedAtMs = run.clock.monotonicMs();
          hold.check();
          await sleep(run.clock, 500);
        }
      },
      [deleter],
    );
    await run.clock.advance(4500);
    void run.keepWriting(1, 10);
    await run.clock.advance(10_000);
    await run.seesChange();
    await run.clock.advance(30_000);
    expect(await deleting).toContain('did not take the renewals');
    expect(run.writes[0].fromMs).toBeGreaterThan(failedAtMs);
    expect(await run.seesChange()).toBe(true);
  });

  test('that lapsed under one long request is reported, although it was renewed since', async () => {
    const run = await world();
    const deleter = run.connect();
    run.clock.after(5000, () => (deleter.records.failing.writes = 'unavailable'));
    run.clock.after(40_000, () => (deleter.records.failing.writes = undefined));
    const outcome = await run.finish(run.command('delete', run.work(60_000), [deleter]));
    expect(outcome).toMatch(/may have been writing since 2026-07-01T12:01:20/);
  });

  test('is left to lapse when a request failed that the server may still be running', async () => {
    const run = await world();
    const cut = new StoreError({ kind: 'unavailable', detail: 'cut' });
    expect(await run.finish(run.command('delete', () => Promise.reject(cut)))).toBe('cut');
    await run.writeOnce();
    expect(run.writes).toEqual([]);
    await run.clock.advance(15_000);
    expect(run.writes).toMatchObject([{ kind: 'stored' }]);
  });

  test('refuses a second command, and one server under two addresses', async () => {
    const run = await world();
    const first = run.command('delete', run.work(20_000));
    await run.clock.advance(5000);
    expect(await run.finish(run.command('migrate', run.work(0)))).toContain(
      '`sluice delete` is at work',
    );
    expect(await run.finish(first)).toBe('done');
    const twins = ['a', 'b'].map((url) =>
      run.connect({}, new MemoryRecords(run.server, undefined, url)),
    );
    expect(await run.finish(run.command('migrate', run.work(0), twins))).toContain(
      'a and b are the same',
    );
  });
});

describe('a migration', () => {
  test.each(['active', 'standby'] as const)(
    'refuses an idle worker that is %s, and not one just killed',
    async (role) => {
      const run = await world();
      const kill = new AbortController();
      const heartbeat = newHeartbeat(role);
      void keepSending(run.clock, kill.signal, () => sendHeartbeat(run.worker.control, heartbeat));
      // The migration moves the rollups, so the worker's heartbeats are not beside its own.
      const moved = () => [
        run.connect(
          {},
          new MemoryRecords(run.server, { minutes: 'db/autogen', rollups: 'db/long' }),
        ),
      ];
      expect(await run.finish(run.command('migrate', run.work(0), moved()))).toContain(
        'Stop every worker',
      );
      expect(run.worked.fromMs).toBeNaN();
      kill.abort();
      expect(await run.finish(run.command('migrate', run.work(0), moved()))).toBe('done');
    },
  );

  test('refuses a running repair', async () => {
    const run = await world();
    void whileRepairing([run.connect()], () => sleep(run.clock, 10_000));
    expect(await run.finish(run.command('migrate', run.work(0)))).toContain('A repair');
  });

  test('stops a worker that it did not hear, before its next write', async () => {
    const run = await world();
    const { control } = run.connect({ USAGE_FIELDS: 'usage:max' });
    const wanted = await control.wanted();
    await reviseLayouts(control, (layout) => migrated(layout, wanted, 'complete'));
    expect(await run.writeOnce()).toMatchObject({ kind: 'misconfigured', fromMs: NaN });
    expect(run.fatal).toEqual([expect.stringContaining('stored with USAGE_FIELDS usage:max')]);
  });

  test('gives the worker the minute from which the meaning holds', async () => {
    const run = await world();
    expect(run.guarded.meaningFrom).toBe(-Infinity);
    const { control } = run.connect();
    const wanted = await control.wanted();
    await reviseLayouts(control, (layout) =>
      migrated(layout, wanted, 'complete', { meaningFrom: 1440 }),
    );
    await run.writeOnce();
    expect(run.guarded.meaningFrom).toBe(1440);
  });
});

describe('a look that fails', () => {
  test.each([
    ['unavailable', 'unavailable'],
    ['overloaded', 'overloaded'],
    ['timed-out', 'overloaded'],
  ] as const)('as %s holds writes back, once one has been answered', async (failure, kind) => {
    const { writeOnce, worker } = await world(10, MINUTES_ONLY);
    await writeOnce();
    worker.records.failing.reads = failure;
    expect(await writeOnce()).toEqual({ kind, fromMs: NaN, toMs: NaN });
    worker.records.failing.reads = undefined;
    expect((await writeOnce()).kind).toBe('stored');
  });

  test('after a slow write has it repeated', async () => {
    const { writeOnce, worker, clock } = await world();
    clock.after(1000, () => (worker.records.failing.reads = 'unavailable'));
    expect((await writeOnce(7000)).kind).toBe('unavailable');
  });

  test('stops no write if the account may no longer read', async () => {
    const { writeOnce, worker } = await world();
    await writeOnce();
    worker.records.failing.reads = 'misconfigured';
    expect((await writeOnce(7000)).kind).toBe('stored');
  });

  test('stops no write of a worker without rollups, if none has ever been answered', async () => {
    const { writeOnce, worker } = await world(10, MINUTES_ONLY);
    worker.records.failing.reads = 'unavailable';
    for (const ms of [10, 7000]) expect((await writeOnce(ms)).kind).toBe('stored');
  });
});

test('an idle worker looks every half minute, and checks the copies every five', async () => {
  const { clock, guarded, worker } = await world(0);
  const before = worker.records.reads;
  void keepSending(clock, new AbortController().signal, () => guarded.keepUp());
  await clock.advance(299_000);
  expect(worker.records.reads - before).toBe(9);
  await clock.advance(1000);
  expect(worker.records.reads - before).toBe(11);
});
