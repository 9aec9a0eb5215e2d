import { LAYOUT_SETTINGS, loadSettings } from '#config';
import { MemoryRecords, MemoryRecordServer } from '../../../../test/support/memory-records';
import { ControlRecord } from '../record/control-record';
import { type Candidate, Election, type Role } from './election';
import { keepSending, newHeartbeat, readHeartbeats, sendHeartbeat } from './signals';
import { FakeClock } from '../../../../test/support/fake-clock';

function group() {
  const clock = new FakeClock();
  const server = new MemoryRecordServer(clock);
  function start({ standby = true, WRITER_GROUP = 'default' } = {}) {
    const env = { WRITER_GROUP };
    const { settings } = loadSettings([...LAYOUT_SETTINGS, 'WRITER_GROUP'], {
      env,
      directory: __dirname,
    });
    const records = new MemoryRecords(server);
    records.latencyMs = 20;
    const control = new ControlRecord(records, settings, clock);
    const alive = new AbortController();
    const candidate: Candidate = {
      heartbeat: newHeartbeat(standby ? 'standby' : 'active'),
      announce: () => sendHeartbeat(control, candidate.heartbeat),
      readHeartbeats: () => readHeartbeats(control),
      nowMs: () => records.nowMs(),
    };
    const roles: Role[] = [];
    const pubsub = { answers: true };
    const events = {
      canReceive: () => pubsub.answers,
      onRole: (role: Role) => roles.push(role),
      onError() {},
    };
    void keepSending(clock, alive.signal, () => candidate.announce());
    if (standby) new Election(clock, candidate, events).run(alive.signal).catch(() => undefined);
    return {
      roles,
      pubsub,
      control,
      candidate,
      kill: () => alive.abort(),
      stop() {
        alive.abort();
        return sendHeartbeat(control, { ...candidate.heartbeat, role: 'stopped' });
      },
      cutOff(is: boolean) {
        records.failing.reads = records.failing.writes = is ? 'unavailable' : undefined;
      },
    };
  }
  async function pair(offsetMs = 1000) {
    const first = start();
    await clock.advance(offsetMs);
    const second = start();
    await clock.advance(60_000);
    return [first, second];
  }
  const takesOver = ({ roles }: { roles: Role[] }, withinMs: number) =>
    clock.advanceUntil(() => roles.at(-1) === 'active', withinMs);
  return { clock, start, pair, takesOver };
}

describe('workers with STANDBY', () => {
  test('have one active, which a later one leaves so', async () => {
    const [first, second] = await group().pair();
    expect([first.roles, second.roles]).toEqual([['active'], ['standby']]);
  });

  test('that start at the same moment have only one take messages, ever', async () => {
    const { clock, start } = group();
    const workers = [start(), start(), start()];
    await clock.advance(60_000);
    expect(workers.flatMap(({ roles }) => roles).sort()).toEqual(['active', 'standby', 'standby']);
  });

  test.each([100, 700, 1500, 2999, 3001])(
    'take over within 15 s of a kill and 3 s of a stop, at a phase of %i ms',
    async (phaseMs) => {
      for (const [end, withinMs] of [
        ['kill', 15_000],
        ['stop', 3000],
      ] as const) {
        const { pair, takesOver } = group();
        const [first, second] = await pair(phaseMs);
        await first[end]();
        expect(await takesOver(second, withinMs)).toBe(true);
      }
    },
  );

  test('take over from a stopped worker whose earlier heartbeat lands late', async () => {
    const { pair, takesOver } = group();
    const [first, second] = await pair();
    await first.stop();
    await first.candidate.announce();
    expect(await takesOver(second, 3000)).toBe(true);
  });

  test('are both active in a partition, and the newer one steps down after it', async () => {
    const { clock, pair, takesOver } = group();
    const [first, second] = await pair();
    first.cutOff(true);
    expect(await takesOver(second, 15_000)).toBe(true);
    first.cutOff(false);
    await clock.advance(7000);
    expect([first.roles, second.roles]).toEqual([['active'], ['standby', 'active', 'standby']]);
  });

  test('take over from a worker that has lost only Pub/Sub, until it is back', async () => {
    const { clock, pair, takesOver } = group();
    const [first, second] = await pair();
    first.pubsub.answers = false;
    expect(await takesOver(second, 7000)).toBe(false);
    expect(await takesOver(second, 13_000)).toBe(true);
    await clock.advance(60_000);
    expect(second.roles).toEqual(['standby', 'active']);
    first.pubsub.answers = true;
    await clock.advance(10_000);
    expect([first.roles, second.roles]).toEqual([['active'], ['standby', 'active', 'standby']]);
  });

  test('all keep trying through an outage of Pub/Sub, and one is left active after it', async () => {
    const { clock, pair } = group();
    const workers = await pair();
    for (const answers of [false, true]) {
      for (const { pubsub } of workers) pubsub.answers = answers;
      await clock.advance(120_000);
    }
    expect(workers.map(({ roles }) => roles)).toEqual([
      ['active'],
      ['standby', 'active', 'standby'],
    ]);
  });

  test('keep their roles through an outage of InfluxDB', async () => {
    const { clock, pair } = group();
    const workers = await pair();
    for (const isDown of [true, false]) {
      for (const worker of workers) worker.cutOff(isDown);
      await clock.advance(61_000);
    }
    expect(workers.map(({ roles }) => roles)).toEqual([['active'], ['standby']]);
  });

  test('give way to a worker without it, and ignore other groups', async () => {
    const { clock, start } = group();
    start({ standby: false, WRITER_GROUP: 'east' });
    await clock.advance(10_000);
    const worker = start();
    await clock.advance(10_000);
    start({ standby: false });
    await clock.advance(10_000);
    expect(worker.roles).toEqual(['active', 'standby']);
  });
});
