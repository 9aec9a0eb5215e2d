import { FakeClock, sleep } from '#common';
import { createLayout } from '#readings';
import { type Failure, StoreError } from '#storage';
import type { InfluxNode } from './node';
import { PauseWatch, withWritesPaused } from './pause';

/** A worker and a delete, on a server that answers each query after `latencyMs`. */
function world(latencyMs: number) {
  const clock = new FakeClock();
  let said = { paused: false, atMs: -Infinity };
  const queries: { failure?: Failure['kind'] } = {};
  const client = {
    url: 'http://localhost:8086',
    get: () =>
      Promise.resolve({ status: 204, headers: { 'x-influxdb-version': '1.8.0' }, body: '' }),
    write(_target: unknown, line: string) {
      said = { paused: line.endsWith('true'), atMs: clock.monotonicMs() };
      return Promise.resolve({ status: 204 });
    },
    async query(_target: unknown, [statement]: string[]) {
      if (queries.failure) throw new StoreError({ kind: queries.failure, detail: 'failed' });
      const spanMs = 1000 * Number(/now\(\) - (\d+)s/.exec(statement)?.[1]);
      const values = said.atMs > clock.monotonicMs() - spanMs ? [[said.paused]] : [];
      await sleep(clock, latencyMs);
      return [[{ columns: ['last'], values }]];
    },
  };
  const node = { client, layout: createLayout(), targetOf: () => ({}) } as unknown as InfluxNode;
  const watch = new PauseWatch(node, clock);
  const writes: { fromMs: number; toMs: number; kind: string }[] = [];
  async function keepWriting(count: number, takesMs: number) {
    while (writes.length < count) {
      let [fromMs, toMs] = [NaN, NaN];
      const { kind } = await watch.betweenPauses(async () => {
        fromMs = clock.monotonicMs();
        await sleep(clock, takesMs);
        toMs = clock.monotonicMs();
        return { kind: 'stored' };
      });
      writes.push({ fromMs, toMs, kind });
    }
  }
  const deleted = { fromMs: NaN, toMs: NaN };
  const remove = () =>
    withWritesPaused(node, clock, async () => {
      deleted.fromMs = clock.monotonicMs();
      await sleep(clock, 2000);
      deleted.toMs = clock.monotonicMs();
    });
  return { clock, writes, keepWriting, deleted, remove, queries };
}

describe('a pause for a delete', () => {
  test('delays only the first write to a distant server, while there is none', async () => {
    const { clock, writes, keepWriting } = world(1000);
    void keepWriting(20, 1000);
    await clock.advance(21_000);
    expect(writes).toHaveLength(20);
  });

  test.each([
    [10, 100],
    [1000, 1000],
    [10, 7000],
    [6000, 100],
  ])('with queries of %i ms, confirms no write of %i ms that met it', async (latency, takes) => {
    const { clock, writes, keepWriting, deleted, remove } = world(latency);
    void keepWriting(40, takes);
    await clock.advance(1500);
    void remove();
    await clock.advance(120_000);
    const stored = writes.filter(({ kind }) => kind === 'stored');
    const met = stored.filter(({ fromMs, toMs }) => toMs > deleted.fromMs && fromMs < deleted.toMs);
    expect(met).toEqual([]);
    expect(stored.at(-1)?.fromMs).toBeGreaterThan(deleted.toMs);
  });
});

describe('a look that fails', () => {
  async function writeOnce({ clock, writes, keepWriting }: ReturnType<typeof world>, takesMs = 10) {
    void keepWriting(writes.length + 1, takesMs);
    await clock.advance(10_000);
    return writes[writes.length - 1];
  }

  test.each([
    ['unavailable', 'unavailable'],
    ['overloaded', 'overloaded'],
    ['timed-out', 'overloaded'],
  ] as const)('as %s holds writes back, once one has been answered', async (failure, kind) => {
    const run = world(10);
    await writeOnce(run);
    run.queries.failure = failure;
    expect(await writeOnce(run)).toEqual({ kind, fromMs: NaN, toMs: NaN });
    run.queries.failure = undefined;
    expect((await writeOnce(run)).kind).toBe('stored');
  });

  test('after a slow write has it repeated', async () => {
    const run = world(10);
    run.clock.after(1000, () => (run.queries.failure = 'unavailable'));
    expect((await writeOnce(run, 7000)).kind).toBe('unavailable');
  });

  test('stops no write if the account may no longer read', async () => {
    const run = world(10);
    await writeOnce(run);
    run.queries.failure = 'misconfigured';
    expect((await writeOnce(run, 7000)).kind).toBe('stored');
  });

  test('stops no write if none has ever been answered', async () => {
    const run = world(10);
    run.queries.failure = 'unavailable';
    for (const ms of [10, 7000]) expect((await writeOnce(run, ms)).kind).toBe('stored');
  });
});
