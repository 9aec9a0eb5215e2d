import { JobTracker } from '#jobs';
import { Diagnoser, type Diagnosis } from './diagnoser';
import type { WorkerState } from './state';
import { FakeClock } from '../../../../test/support/fake-clock';
import { MemoryJobStore } from '../../../../test/support/memory-job-store';

const MINUTE = 60;
const emptyLane = () => ({
  heldPoints: 0,
  queuedPoints: 0,
  waitingPoints: 0,
  oldestAgeMs: 0,
  oldestPublishAgeMs: 0,
});

/** Gives a tracker whose unnamed job has all the backfill that is held. */
function jobsOn(clock: FakeClock) {
  const quiet = () => undefined;
  const log = { debug: quiet, info: quiet, warn: quiet, error: quiet };
  const jobs = new JobTracker({
    attribute: 'job',
    stores: [new MemoryJobStore(clock)],
    clock,
    log,
  });
  jobs.receive('', { data: Buffer.alloc(0), attributes: {}, publishTimeMs: 0 }).heldMessages++;
  return jobs;
}

/** A healthy worker with a leak rate of 100, whose figures a test changes second by second. */
class Worker {
  readonly clock = new FakeClock();
  readonly shard = {
    rate: 100,
    effectiveRate: 100,
    backfillRate: Infinity,
    queuedPoints: 0,
    pointsAwaitingRollups: 0,
    pointsSent: 0,
    pointsStored: 0,
    rollupsWritten: 0,
    seriesRead: 0,
    closedWindows: 0,
    registerEvents: { fall: 0 },
  };
  readonly main = {
    full: false,
    messagesReceived: 0,
    newestSentAtMs: 0,
    failedAcks: 0,
    retention: {},
  };
  readonly state = {
    shards: [this.shard],
    subscribers: [this.main],
    lanes: { live: emptyLane(), backfill: emptyLane() },
    pointsIn: { live: 0, backfill: 0 },
    outcomes: { stored: 0, skipped: 0, 'dead-lettered': 0 },
    dependencies: [] as object[],
    warnings: {} as Record<string, object>,
    heldMessages: 0,
    role: 'active',
    sinceLastMessageMs: 0,
    deadLetters: [] as object[],
    settings: { ROLLUP_FLUSH_INTERVAL_MS: 1000 },
  };
  deadLettersWait: boolean | undefined;
  latest!: Diagnosis;
  private readonly diagnoser = new Diagnoser(jobsOn(this.clock), this.clock);

  hold(lane: 'live' | 'backfill', points: number) {
    const { lanes } = this.state;
    Object.assign(lanes[lane], { heldPoints: points, queuedPoints: points, oldestAgeMs: 1 });
    this.shard.queuedPoints = lanes.live.queuedPoints + lanes.backfill.queuedPoints;
  }

  /** Messages arrive that were published this long ago. */
  receive(ageSeconds: number) {
    this.main.messagesReceived++;
    this.main.newestSentAtMs = this.clock.wallMs() - ageSeconds * 1000;
  }

  /** Gives the conditions at the end. Points are written meanwhile, unless `still` is set. */
  async run(seconds: number, each?: (second: number) => void, { still = false } = {}) {
    for (let second = 1; second <= seconds; second++) {
      await this.clock.advance(1000);
      if (!still) this.shard.pointsSent++;
      each?.(second);
      const state = this.state as unknown as WorkerState;
      this.latest = this.diagnoser.diagnose(state, this.deadLettersWait);
    }
    return this.latest.conditions.map(({ name }) => name);
  }
}

let worker: Worker;
beforeEach(() => (worker = new Worker()));

describe('a dependency', () => {
  test.each([
    ['influxdb-failing', { name: 'influxdb/a' }],
    ['influxdb-hanging', { name: 'influxdb', hanging: true }],
    ['pubsub-failing', { name: 'backfill-subscription' }],
    ['pubsub-hanging', { name: 'subscription', hanging: true }],
    ['dead-letters-unsaved', { name: 'dead-letters' }],
    ['spillway-failing', { name: 'spillway' }],
    ['redis-away', { name: 'redis', optional: true }],
  ])('gives %s, with its cause and a remedy', async (name, dependency) => {
    worker.state.dependencies = [{ ...dependency, problem: 'It broke' }];
    expect(await worker.run(1)).toEqual([name]);
    expect(worker.latest.conditions[0]).toMatchObject({
      cause: 'It broke.',
      remedy: expect.stringMatching(/\w/),
    });
  });

  test('that is still connecting is no fault', async () => {
    worker.state.dependencies = [{ name: 'subscription', problem: 'Connecting', starting: true }];
    expect(await worker.run(1)).toEqual([]);
  });

  test('that is down hides the lag that it causes', async () => {
    worker.state.dependencies = [{ name: 'influxdb', problem: 'It broke' }];
    worker.state.lanes.live.oldestPublishAgeMs = 600_000;
    const grow = (second: number) => worker.hold('live', second * 500);
    expect(await worker.run(30, grow, { still: true })).toEqual(['influxdb-failing']);
  });
});

describe('inflow', () => {
  test('that outruns the rate is found within three minutes, and clears when it ends', async () => {
    worker.shard.effectiveRate = 99.486;
    const grow = (second: number) => {
      worker.hold('live', second * 20);
      worker.state.lanes.live.oldestPublishAgeMs = second * 160;
    };
    expect(await worker.run(3 * MINUTE, grow)).toEqual(['falling-behind', 'slowed-down']);
    expect(worker.latest.conditions[0].cause).toMatch(/over a minute.* a limit of 99 points/);
    expect(await worker.run(2 * MINUTE, () => grow(0))).toEqual(['slowed-down']);
  });

  test('in one burst is never falling behind', async () => {
    await worker.run(20);
    for (let s = 0; s < 30; s++)
      expect(await worker.run(1, () => worker.hold('backfill', 9000 - s * 100))).toEqual([]);
    expect(worker.latest.drain).toEqual({ ms: 61_000, atLeast: false, pointsToCome: 0 });
  });

  test('that outruns a full worker shows in the age of what arrives', async () => {
    worker.main.full = true;
    worker.hold('live', 1000);
    expect(await worker.run(144, (s) => worker.receive(s / 6))).toEqual(['falling-behind']);
    expect(worker.latest).toMatchObject({
      liveLagMs: 24_000,
      drain: { ms: 10_000, atLeast: true },
    });
  });

  test('that waits for rollups gets their remedy, and not a higher rate', async () => {
    worker.shard.pointsAwaitingRollups = 5000;
    worker.state.lanes.live.oldestPublishAgeMs = 60_000;
    expect(await worker.run(1)).toEqual(['live-late']);
    expect(worker.latest.conditions[0].remedy).toMatch(/INFLUXDB_READ_RATE/);
  });
});

describe('live lag', () => {
  test('counts the time behind a backlog, with nothing live held', async () => {
    worker.main.full = true;
    worker.hold('backfill', 5800);
    worker.receive(0);
    expect(await worker.run(40)).toEqual(['live-blocked']);
    expect(worker.latest.liveLagMs).toBe(40_000);
  });

  test('is not raised by one old redelivery', async () => {
    await worker.run(2);
    await worker.run(1, () => worker.receive(600));
    expect(worker.latest.liveLagMs).toBe(0);
  });
});

describe('the time to drain', () => {
  beforeEach(() => {
    worker.main.full = true;
    worker.receive(0);
    worker.hold('backfill', 5800);
  });

  test('is at least that of what is held, when nothing counts the rest', async () => {
    await worker.run(1);
    expect(worker.latest.drain).toMatchObject({ ms: 58_000, atLeast: true });
  });

  test('is at the measured outflow, where that stays under the rate', async () => {
    await worker.run(11, () => (worker.shard.pointsStored += 20));
    expect(worker.latest.drain.ms).toBeCloseTo(290_000);
  });

  test('does not follow jitter in the outflow', async () => {
    await worker.run(11, () => (worker.shard.pointsStored += 85));
    expect(worker.latest.drain.ms).toBeCloseTo(58_000);
  });

  test("is at backfill's own rate, where that is capped", async () => {
    worker.shard.backfillRate = 10;
    await worker.run(1);
    expect(worker.latest.drain.ms).toBeCloseTo(580_000);
  });
});

describe('held points that stand still', () => {
  test.each<[string, () => unknown, string[]]>([
    ['are a stall', () => undefined, ['stalled']],
    [
      'may wait for a very low rate',
      () => (worker.shard.rate = worker.shard.effectiveRate = 0.01),
      [],
    ],
    ['may wait for a very low cap', () => (worker.shard.backfillRate = 0.01), []],
    ['may be paused', () => (worker.shard.backfillRate = 0), ['backfill-paused']],
    [
      'are a stall in a pause, if they are live',
      () => {
        worker.shard.backfillRate = 0;
        worker.hold('live', 1);
      },
      ['stalled', 'backfill-paused'],
    ],
  ])('%s', async (_, arrange, conditions) => {
    worker.hold('backfill', 5);
    arrange();
    expect(await worker.run(MINUTE, undefined, { still: true })).toEqual(conditions);
  });

  test('are no stall if there are none, or others are written', async () => {
    expect(await worker.run(MINUTE, undefined, { still: true })).toEqual([]);
    worker.hold('live', 5);
    expect(await worker.run(MINUTE)).toEqual([]);
  });
});

describe('messages', () => {
  test('that are all dead-lettered are found in seconds, after hours of good ones', async () => {
    const { outcomes } = worker.state;
    const mixed = () => {
      outcomes.stored += 10;
      outcomes['dead-lettered'] += 100;
    };
    expect(await worker.run(MINUTE, mixed)).toEqual([]);
    expect(await worker.run(5, () => outcomes['dead-lettered']++)).toEqual(['only-dead-letters']);
    expect(await worker.run(1, mixed)).toEqual([]);
  });

  test('that are all skipped are a fault at the start, and later only after half an hour', async () => {
    const { outcomes } = worker.state;
    expect(await worker.run(5, () => outcomes.skipped++)).toEqual(['only-skipped']);
    outcomes.stored++;
    expect(await worker.run(29 * MINUTE, () => outcomes.skipped++)).toEqual([]);
    expect(await worker.run(2 * MINUTE, () => outcomes.skipped++)).toEqual(['only-skipped']);
  });

  test('that are dead letters are a warning for as long as they wait', async () => {
    worker.deadLettersWait = true;
    expect(await worker.run(31 * MINUTE)).toEqual(['dead-letters']);
    expect(worker.latest.conditions[0].severity).toBe('warning');
    worker.state.deadLetters = [{ atMs: worker.clock.wallMs() }];
    worker.deadLettersWait = false;
    expect(await worker.run(1)).toEqual([]);
    worker.deadLettersWait = undefined;
    expect(await worker.run(1)).toEqual(['dead-letters']);
  });

  test('that stop coming are missed after a quarter of an hour', async () => {
    worker.state.sinceLastMessageMs = 16 * 60_000;
    expect(await worker.run(1)).toEqual(['no-messages']);
  });

  test('whose acks failed are a warning for a minute', async () => {
    worker.main.failedAcks++;
    expect(await worker.run(MINUTE)).toEqual(['acks-failing']);
    expect(await worker.run(1)).toEqual([]);
  });
});

test('what may have spoilt a total stays listed, as a notice after half an hour', async () => {
  const warning = {
    problem: 'A clock is unset. Set it',
    count: 2,
    deviceId: 'm',
    atMs: worker.clock.wallMs(),
  };
  worker.state.warnings['unset-clock'] = warning;
  worker.shard.closedWindows = worker.shard.registerEvents.fall = 1;
  const all = ['unset-clock', 'closed-windows', 'register-events'];
  expect(await worker.run(1)).toEqual(all);
  expect(worker.latest.conditions[0]).toMatchObject({
    severity: 'warning',
    cause: 'A clock is unset. Seen 2 times, last from m.',
    remedy: 'Set it.',
  });
  expect(await worker.run(31 * MINUTE)).toEqual(all);
  expect(worker.latest.conditions).toMatchObject(
    all.map(() => ({ severity: 'notice', past: true })),
  );
});
