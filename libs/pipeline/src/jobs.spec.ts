import { sleep } from '#common';
import { JobBoard, JobTracker, QueueWatch } from '#jobs';
import { createDecoder, createLayout, isSampled, type RawMessage } from '#readings';
import type { PipelineSettings } from './pipeline';
import type { Delivery } from './model/ports';
import { MemoryJobStore } from '../../../test/support/memory-job-store';
import { Dice } from '../../../test/simulation/dice';
import {
  createRig,
  journalLayout,
  layout,
  NOW,
  OLD,
  range,
} from '../../../test/support/pipeline-rig';

interface Options extends Partial<PipelineSettings> {
  spillway?: boolean;
  /** With this there is a mapping, which changes nothing and takes so long for a batch. */
  mappingMs?: number;
}

async function start({ spillway = true, mappingMs, ...overrides }: Options = {}) {
  const flowControl = { maxMessages: 200, maxBytes: 1e8, maxLeaseSeconds: 3600 };
  const rig = createRig({ capacityPoints: 50_000, flowControl, ...overrides });
  const { clock, broker, log, rows } = rig;
  const jobStores = [new MemoryJobStore(clock), new MemoryJobStore(clock)];
  const spills: { job?: string; source: string }[] = [];
  const faults = { spill: false, spillMs: 0 };
  const decoded = { messages: 0, mapped: 0 };

  async function reshape(messages: readonly RawMessage[]) {
    decoded.mapped += messages.length;
    await sleep(clock, mappingMs!);
    return [...messages];
  }

  async function spill(message: Delivery) {
    if (faults.spillMs) await sleep(clock, faults.spillMs);
    if (faults.spill) throw new Error('refused');
    spills.push({ job: message.attributes['sluice-job'], source: message.source });
    broker.spill(message);
  }

  function startWorker() {
    const jobs = new JobTracker({ attribute: 'sluice-job', stores: jobStores, clock, log });
    const real = createDecoder(overrides.layout ?? layout, {
      samplePercent: overrides.samplePercent,
    });
    const { pipeline, stream, tune } = rig.connect({
      decoder: {
        reshape: mappingMs === undefined ? undefined : reshape,
        decode: (...args) => real.decode(...args),
        decodeInSteps: (...args) => (decoded.messages++, real.decodeInSteps(...args)),
      },
      deadLetters: { send: () => Promise.resolve() },
      jobs,
      spillway: spillway ? { spill } : undefined,
    });
    const queue = new QueueWatch(jobs, clock);
    const lookSoon = (): (() => void) =>
      clock.after(1000, () => {
        const { stats } = pipeline;
        queue.look({ stats, subscribers: [], hasSpillway: spillway, rateShare: 1, halted: false });
        cancelLook = lookSoon();
      });
    let cancelLook = lookSoon();
    async function stop() {
      cancelLook();
      broker.disconnect(stream);
      const stopped = pipeline.stop(5000).then(() => jobs.close(1000));
      await clock.advance(6000);
      await stopped;
    }
    return { jobs, pipeline, tune, stop };
  }

  const worker = startWorker();
  await clock.advance(60_000);
  const warnings: string[] = [];
  const board = new JobBoard(jobStores, (warning) => warnings.push(warning));
  const send = (body: unknown, attributes: Record<string, string>) =>
    broker.publish({ data: Buffer.from(JSON.stringify(body)), attributes });
  return {
    ...rig,
    ...worker,
    ...{ board, jobStores, warnings, spills, faults, decoded, startWorker, send },
    publish(
      job: string,
      deviceId: string,
      minutes: number,
      { from = OLD, usage = 1, total = 0 } = {},
    ) {
      const readings = range(minutes).map((n) => ({ timestamp: (from + n) * 60, usage }));
      const attributes = { 'sluice-job': job, ...(total && { 'sluice-job-total': String(total) }) };
      return send({ deviceId, readings }, attributes);
    },
    job: async (id: string) => (await board.list()).find((job) => job.id === id)!,
    /** A device's usage, summed from its minutes and from its rollups. */
    sums: (deviceId: string) => [
      rows(0, deviceId).reduce((sum, value) => sum + value, 0),
      rows(1, deviceId).reduce((sum, value, at) => sum + (at % 2 ? 0 : value), 0),
    ],
  };
}

const TENTH = { rate: 100, capacityPoints: 5000 };

describe('jobs share the backfill rate', () => {
  test('equally, however many devices each has, and whichever filled the lane', async () => {
    const run = await start({ spillway: false, capacityPoints: 10_000 });
    for (const n of range(80)) run.publish('many', `m${n}`, 1000);
    for (const n of range(80)) run.publish('one', 'o', 1000, { from: OLD + n * 1000 });
    await run.clock.advance(10_000);
    const stored = async () => (await run.jobs.list()).map(({ pointsStored }) => pointsStored);
    const before = await stored();
    await run.clock.advance(40_000);
    const [many, one] = (await stored()).map((points, at) => points - before[at]);
    expect(many / 20_000).toBeCloseTo(1, 1);
    expect(one / 20_000).toBeCloseTo(1, 1);
  });

  test('the reading published later wins its minute, though its job gets there first', async () => {
    const run = await start({ spillway: false, capacityPoints: 5000, layout: journalLayout });
    for (const n of range(5)) run.publish('first', 'm', 2000, { from: OLD + n * 2000 });
    await run.clock.advance(1000);
    // These correct a minute that shares their request, one in the bucket, and one that waits outside.
    for (const at of [0, 3000, 9000]) run.publish('second', 'm', 1, { from: OLD + at, usage: 101 });
    await run.drain();
    expect(run.sums('m')).toEqual([10_300, 10_300]);
  });

  test("a job's message is backfill, however fresh its readings", async () => {
    const run = await start();
    run.publish('fresh', 'm', 1, { from: NOW });
    run.publish('', 'n', 1, { from: NOW });
    await run.drain();
    expect(run.pipeline.stats.pointsIn).toEqual({ live: 1, backfill: 1 });
  });
});

describe('sampling', () => {
  const devices = range(20).map((n) => `m${n}`);
  const kept = devices.filter((id) => isSampled(id, 50));
  const readingOf = (deviceId: string) => ({ deviceId, timestamp: OLD * 60, usage: 1 });

  test('skips a message unmapped if its attribute gives the device', async () => {
    const run = await start({ samplePercent: 50, mappingMs: 0 });
    for (const id of devices) run.send(readingOf(id), { deviceId: id });
    await run.drain();
    expect(run.decoded.mapped).toBe(kept.length);
    expect(run.pipeline.stats.outcomes).toMatchObject({
      stored: kept.length,
      discarded: 20 - kept.length,
    });
  });

  test('stops trusting the attribute once the mapping gives another device', async () => {
    const run = await start({ samplePercent: 50, mappingMs: 0 });
    const skipped = devices.find((id) => !kept.includes(id))!;
    for (const [id, deviceId] of [
      [kept[0], kept[1]],
      [kept[2], skipped],
    ]) {
      run.send(readingOf(id), { deviceId });
      await run.drain();
      expect(run.sums(id)).toEqual([1, 1]);
    }
  });
});

test('a dead letter names the device that InfluxDB refused, or else that of its attribute', async () => {
  const run = await start();
  const devices: unknown[] = [];
  const quiet = () => undefined;
  run.pipeline.observe({
    wrote: quiet,
    stored: quiet,
    deadLettered: ({ deviceId }) => devices.push(deviceId),
  });
  run.send('unreadable', { deviceId: 'garbled' });
  run.store.refuses = (tier, { key }) => key === `device_id=tier${tier}`;
  for (const id of ['tier0', 'fine', 'tier1']) run.publish('june', id, 1);
  await run.drain();
  expect(devices.sort()).toEqual(['garbled', 'tier0', 'tier1']);
});

describe('a small job starts within seconds', () => {
  test.each([
    ['while the large one is still on the main subscription', 0],
    ['when the lane is full of what the spillway gave back', 100_000],
  ])('%s', async (_, afterMs) => {
    const run = await start(TENTH);
    for (const n of range(400)) run.publish('large', `l${n}`, 100);
    await run.clock.advance(afterMs);
    expect(run.spills.filter(({ source }) => source === 'backfill')).toEqual([]);
    for (const n of range(8)) run.publish('small', `s${n}`, 100, { total: 8 });
    await run.clock.advance(3000);
    expect((await run.job('small')).pointsStored).toBeGreaterThan(0);
    expect(run.pipeline.stats.lanes.backfill.heldPoints).toBeLessThanOrEqual(4000);
    await run.clock.advance(17_000);
    expect(await run.job('small')).toMatchObject({ state: 'done', pointsStored: 800 });

    await run.drain();
    expect(run.spills.filter(({ job }) => job === 'small')).toEqual([]);
    expect(run.spills.filter(({ source }) => source === 'backfill')).toEqual([]);
    for (const n of range(400)) expect(run.sums(`l${n}`)).toEqual([100, 100]);
  });

  test('behind one message that is larger than the lane, and cannot be spilled', async () => {
    const run = await start();
    run.publish('large', 'l', 90_000);
    await run.clock.advance(2000);
    run.publish('small', 's', 1000, { total: 1 });
    await run.clock.advance(5000);
    expect(await run.job('small')).toMatchObject({ state: 'done' });
    expect(run.spills).toEqual([]);
  });

  test('many small jobs do not keep live messages from being pulled', async () => {
    const run = await start({ rate: 100 });
    for (const n of range(1000)) run.publish(`job${n % 20}`, `m${n}`, 100);
    run.publish('', 'live', 1, { from: NOW });
    await run.clock.advance(5000);
    expect(run.sums('live')).toEqual([1, 1]);
  });

  test("a large job's messages are spilled unread, and are stored if that fails", async () => {
    const run = await start(TENTH);
    for (const n of range(150)) run.publish('large', `l${n}`, 100);
    run.faults.spill = true;
    await run.clock.advance(1000);
    run.faults.spill = false;
    await run.drain();
    for (const n of range(150)) expect(run.sums(`l${n}`)).toEqual([100, 100]);

    for (const n of range(40)) run.publish('next', `n${n}`, 100);
    await run.clock.advance(100);
    run.spills.length = 0;
    const before = run.decoded.messages;
    for (const n of range(50)) run.publish('next', `o${n}`, 100);
    await run.clock.advance(100);
    // Each is decoded once, on its return from the spillway, and then waits.
    expect([run.spills.length, run.decoded.messages - before]).toEqual([50, 50]);
  });
});

describe('a cancelled job', () => {
  test('ends within seconds, unread, and what it stored is rolled up', async () => {
    const run = await start({ rate: 70, capacityPoints: 5000 });
    for (const n of range(1000)) run.publish('wrong', `w${n}`, 203, { total: 1000 });
    run.publish('right', 'r', 700);
    await run.clock.advance(4000);
    await run.board.cancel('wrong');
    await run.clock.advance(2100);
    const [decoded, { pointsStored }] = [run.decoded.messages, await run.job('wrong')];
    await run.clock.advance(5000);
    expect(run.broker.unacked).toBe(1);
    expect(run.decoded.messages).toBe(decoded);
    await run.drain();

    const job = await run.job('wrong');
    expect(job).toMatchObject({ state: 'cancelled', messagesCancelled: 1000, etaSeconds: null });
    expect(job.pointsStored - pointsStored).toBeLessThan(150);
    const sums = range(1000).map((n) => run.sums(`w${n}`));
    expect(sums.filter(([minutes, rollups]) => minutes !== rollups)).toEqual([]);
    expect(sums.some(([minutes]) => minutes % 5 !== 0)).toBe(true);
    expect(sums.reduce((sum, [minutes]) => sum + minutes, 0)).toBe(job.pointsStored);
    expect(run.sums('r')).toEqual([700, 700]);
    expect(run.pipeline.stats.lanes.backfill).toMatchObject({ heldPoints: 0, queuedPoints: 0 });
    expect(run.logs.filter(({ message }) => message === 'A job is cancelled')).toHaveLength(1);
  });

  test.each([true, false])('ends while backfill is paused (spillway: %s)', async (spillway) => {
    const run = await start({ rate: 70, capacityPoints: 5000, spillway });
    for (const n of range(500)) run.publish('wrong', `w${n}`, 203);
    await run.clock.advance(1250);
    run.tune({ backfillRate: 0 });
    await run.clock.advance(120_000);
    const [stored] = run.sums('w0');
    expect(stored % 5).not.toBe(0);
    expect(await run.job('wrong')).toMatchObject({ state: 'paused' });
    await run.board.cancel('wrong');
    await run.drain(5000);
    expect(run.sums('w0')).toEqual([stored, stored]);
    expect(run.pipeline.stats.outcomes.cancelled).toBe(500);
  });

  test('has exact rollups if it is cancelled while no worker runs, and stores no more', async () => {
    const run = await start({ rate: 70 });
    run.publish('wrong', 'w', 5000);
    await run.clock.advance(1250);
    await run.stop();
    const [stored] = run.sums('w');
    expect(stored % 5).not.toBe(0);
    await run.board.cancel('wrong');
    run.startWorker();
    await run.drain();
    await run.clock.advance(60_000);
    expect(run.sums('w')).toEqual([stored, stored]);
    expect(await run.job('wrong')).toMatchObject({ messagesCancelled: 1, pointsStored: stored });
    expect(run.warnings).toEqual([]);
  });

  test.each(range(24))('has exact rollups whenever it is cancelled, with seed %i', async (seed) => {
    const dice = new Dice(seed + 1);
    const run = await start({
      layout: createLayout({ journal: dice.pick(['off', '1m', '1s'] as const) }),
      spillway: dice.chance(0.7),
      rate: dice.int(20, 90),
      capacityPoints: dice.pick([300, 5000]),
    });
    run.store.fateOf = () => ({
      replyMs: dice.int(1, 400),
      ...(dice.chance(0.05) && { failure: { kind: 'unavailable', detail: 'away' } }),
    });
    const sizes = range(16).map(() => dice.int(1, 120));
    const jobOf = (n: number) => (n % 4 === 3 ? 'right' : 'wrong');
    sizes.forEach((size, n) =>
      run.publish(jobOf(n), `m${n}`, size, { from: OLD + dice.int(0, 4) }),
    );
    await run.clock.advance(dice.int(0, 6000));
    await run.board.cancel('wrong', { anyState: true });
    await run.drain(120_000);
    await run.clock.advance(3000);

    sizes.forEach((size, n) => {
      const [minutes, rollups] = run.sums(`m${n}`);
      expect(rollups).toBe(minutes);
      if (jobOf(n) === 'right') expect(minutes).toBe(size);
    });
    const { messagesStored, messagesCancelled, pointsStored } = await run.job('wrong');
    expect(messagesStored + messagesCancelled).toBe(12);
    const minutes = sizes.map((_, n) => (jobOf(n) === 'wrong' ? run.sums(`m${n}`)[0] : 0));
    expect(pointsStored).toBe(minutes.reduce((sum, count) => sum + count));
    expect(run.pipeline.stats.lanes.backfill).toMatchObject({ heldPoints: 0, queuedPoints: 0 });
  });

  test.each(range(12))(
    'costs other data nothing amid mapping, failed spills and restarts, with seed %i',
    async (seed) => {
      const dice = new Dice(seed + 1);
      const run = await start({
        layout: createLayout({ journal: dice.pick(['off', '1m'] as const) }),
        mappingMs: dice.pick([undefined, 1, 700]),
        rate: dice.int(50, 200),
        capacityPoints: dice.pick([300, 1500]),
        flowControl: { maxMessages: dice.pick([8, 40]), maxBytes: 1e8, maxLeaseSeconds: 3600 },
      });
      let { stop } = run;
      const cancelAt = dice.int(5, 59);
      const sent = range(60).map((n) => {
        const job = dice.pick(['wrong', 'wrong', 'large', 'large', '', `small${n}`]);
        const isLive = job === '' && dice.chance(0.5);
        return { job, size: isLive ? 1 : dice.int(1, 120), from: isLive ? NOW : OLD };
      });
      for (const [n, { job, size, from }] of sent.entries()) {
        run.publish(job, `m${n}`, size, { from });
        Object.assign(run.faults, { spill: dice.chance(0.15), spillMs: dice.pick([0, 30, 900]) });
        if (n === cancelAt) await run.board.cancel('wrong', { anyState: true });
        await run.clock.advance(dice.pick([0, 0, 20, 600]));
        if (!dice.chance(0.03)) continue;
        await stop();
        ({ stop } = run.startWorker());
      }
      await run.drain();
      await run.clock.advance(3000);

      sent.forEach(({ job, size }, n) => {
        const [minutes, rollups] = run.sums(`m${n}`);
        expect({ n, rollups }).toEqual({ n, rollups: minutes });
        if (job !== 'wrong') expect({ n, minutes }).toEqual({ n, minutes: size });
      });
    },
  );

  test('is reported as held as soon as it starts, in case of a crash', async () => {
    const run = await start({ rate: 70 });
    run.publish('other', 'o', 5000);
    // This is between two of the reports that the other job causes.
    await run.clock.advance(10_500);
    run.publish('wrong', 'w', 5000);
    expect(await run.clock.advanceUntil(() => run.sums('w')[0] > 0, 5000)).toBe(true);
    const reports = await run.jobStores[0].read();
    expect(reports.find(({ id }) => id === 'wrong')).toMatchObject({ messagesHeld: 1 });
  });

  test("draws one warning in the log if it is cancelled just after a worker's crash", async () => {
    const run = await start({ rate: 70 });
    run.publish('wrong', 'w', 50_000);
    await run.clock.advance(5000);
    const [held] = await run.jobStores[0].read();
    await run.jobStores[0].write([{ ...held, reporter: 'crashed' }]);
    await run.board.cancel('wrong');
    await run.clock.advance(60_000);
    // The lease of the crashed worker's message runs out.
    run.publish('wrong', 'v', 50_000);
    await run.clock.advance(60_000);
    expect(run.logs.filter(({ message }) => message.includes('verify --repair'))).toHaveLength(1);
  });

  test('draws a warning if a worker was cut off with its messages', async () => {
    const run = await start({ rate: 70 });
    run.publish('wrong', 'w', 50_000);
    await run.clock.advance(5000);
    await run.jobs.close(1000);
    await run.clock.advance(30_000);
    await run.board.cancel('wrong');
    expect(run.warnings).toEqual([expect.stringContaining('sluice verify --repair')]);
  });

  test('is not one that is unknown or done, unless that is asked for', async () => {
    const run = await start();
    run.publish('june', 'm', 10, { total: 1 });
    await run.drain();
    await expect(run.board.cancel('jnue')).rejects.toThrow(/No job "jnue" is known.*--yes/);
    await expect(run.board.cancel('june')).rejects.toThrow(/"june" is done.*--yes/);
    expect(await run.board.list()).toMatchObject([{ id: 'june', state: 'done' }]);
    await run.board.cancel('june', { anyState: true });
    expect(await run.job('june')).toMatchObject({ state: 'cancelled' });
  });

  test('is never the unnamed one, and its id is not given out again', async () => {
    const { board } = await start();
    await expect(board.cancel('')).rejects.toThrow('unnamed job');
    await board.refuseKnown('wrong');
    expect(await board.cancel('wrong', { anyState: true })).toBeUndefined();
    await expect(board.refuseKnown('wrong')).rejects.toThrow('would be discarded');
  });
});

describe("a job's counts", () => {
  test('give the time left, outlast a restart, and end in one log line', async () => {
    const run = await start({ capacityPoints: 10_000 });
    for (const n of range(98)) run.publish('june', `m${n}`, 1000, { total: 100 });
    run.send({ deviceId: 'bad' }, { 'sluice-job': 'june' });
    run.send([], { 'sluice-job': 'june' });
    await run.clock.advance(50_000);
    const { state, etaSeconds } = await run.job('june');
    expect(state).toBe('running');
    expect(Math.abs(etaSeconds! - 48)).toBeLessThan(8);
    await run.stop();
    run.startWorker();
    await run.drain();
    expect(await run.job('june')).toMatchObject({
      state: 'done',
      messagesStored: 99,
      messagesTotal: 100,
      deadLetters: 1,
      etaSeconds: 0,
    });
    await run.clock.advance(120_000);
    expect(run.logs.filter(({ job }) => job === 'june')).toMatchObject([
      { message: 'A job is done', messagesStored: 99 },
    ]);
  });

  test('give the time left before the first of some large messages has ended', async () => {
    const run = await start();
    for (const n of range(4)) run.publish('june', `m${n}`, 10_000, { total: 4 });
    await run.clock.advance(15_000);
    const { messagesStored, etaSeconds } = await run.job('june');
    expect(messagesStored).toBe(0);
    expect(Math.abs(etaSeconds! - 25)).toBeLessThan(4);
  });

  test('give a time left that does not jump when another job starts or ends', async () => {
    const run = await start({ rate: 100 });
    const secondsLeft = async () => (await run.job('large')).etaSeconds!;
    run.publish('large', 'l', 30_000, { total: 1 });
    await run.clock.advance(40_000);
    run.publish('small', 's', 1000, { total: 1 });
    await run.clock.advance(10_000);
    expect((await secondsLeft()) / ((25_500 + 500) / 100)).toBeCloseTo(1, 1);
    await run.clock.advance(22_000);
    expect((await secondsLeft()) / (23_800 / 100)).toBeCloseTo(1, 1);
  });

  test('leave a pause out of the time left', async () => {
    const run = await start({ rate: 100 });
    run.publish('june', 'm', 30_000, { total: 1 });
    await run.clock.advance(10_000);
    run.tune({ backfillRate: 0 });
    await run.clock.advance(60_000);
    run.tune({});
    await run.clock.advance(7000);
    expect((await run.job('june')).etaSeconds! / 283).toBeCloseTo(1, 1);
  });

  test('are stored before the ack, so that a crash cannot leave them behind', async () => {
    const run = await start();
    for (const n of range(30)) run.publish('june', `m${n}`, 100);
    while (run.broker.unacked > 0) {
      await run.clock.advance(20);
      const counted = (await run.board.list()).at(0)?.messagesStored ?? 0;
      expect(counted).toBeGreaterThanOrEqual(30 - run.broker.unacked);
    }
  });

  test('go idle without a total, and then the worker makes no request', async () => {
    const run = await start();
    run.publish('', 'live', 1, { from: NOW });
    await run.clock.advance(60_000);
    expect(run.jobStores[0].requests).toBe(0);
    run.publish('', 'm', 10);
    run.send(
      { deviceId: 'n', timestamp: OLD * 60, usage: 1 },
      { 'sluice-job': 'a', 'sluice-job-total': '1e3' },
    );
    await run.clock.advance(40_000);
    const { requests } = run.jobStores[0];
    await run.clock.advance(3_600_000);
    expect(run.jobStores[0].requests).toBe(requests);
    const idle = { state: 'idle', messagesStored: 1, messagesTotal: null, etaSeconds: null };
    expect(await run.job('')).toMatchObject({ ...idle, pointsStored: 10 });
    expect(await run.job('a')).toMatchObject({ ...idle, pointsStored: 1 });
    expect(run.logs.filter(({ message }) => message === 'A job is idle')).toHaveLength(2);
    expect(run.logs.some(({ message }) => message.includes('is "1e3", and is ignored'))).toBe(true);
  });

  test('are kept for any number of jobs, and an unfinished one stays listed first', async () => {
    const run = await start({ spillway: false });
    run.publish('half', 'h', 1, { total: 2 });
    await run.clock.advance(60_000);
    for (const n of range(150)) run.publish(`job${n}`, `m${n}`, 1, { total: 1 });
    await run.drain();
    await run.clock.advance(60_000);
    for (const jobs of [await run.jobs.list(), await run.board.list()]) {
      expect(jobs[0]).toMatchObject({ id: 'half', state: 'idle', messagesStored: 1 });
      expect(jobs.filter(({ state }) => state === 'done')).toHaveLength(150);
    }
    expect(await run.board.unsettled()).toMatchObject([{ id: 'half' }]);

    run.publish('late', 'late', 30_000);
    await run.clock.advance(10_000);
    await run.board.cancel('late');
    await run.drain(5000);
    await run.clock.advance(600_000);
    const [pointsStored] = run.sums('late');
    expect(pointsStored).toBeGreaterThan(0);
    expect(await run.job('late')).toMatchObject({ state: 'cancelled', pointsStored });
    run.publish('later', 'later', 1, { total: 1 });
    await run.drain();
    expect(await run.job('later')).toMatchObject({ state: 'done' });
  });

  test.each([2, 0])(
    'show that it failed if every message is refused (total: %i)',
    async (total) => {
      const run = await start();
      const attributes = { 'sluice-job': 'bad', ...(total && { 'sluice-job-total': `${total}` }) };
      for (const deviceId of ['a', 'b']) run.send({ deviceId }, attributes);
      await run.clock.advance(40_000);
      expect(await run.job('bad')).toMatchObject({ state: 'failed', deadLetters: 2 });
      expect(run.logs.filter(({ job }) => job === 'bad')).toMatchObject([
        { message: 'A job has failed' },
      ]);
      await expect(run.board.cancel('bad')).rejects.toThrow(/"bad" has failed.*--yes/);
    },
  );

  test('cast no more doubt once an operator has settled them, which only a cancelled one allows', async () => {
    const run = await start({ rate: 100 });
    run.publish('wrong', 'a', 3000);
    await run.clock.advance(5000);
    await expect(run.board.settle('wrong')).rejects.toThrow('No cancelled job "wrong"');
    await run.board.cancel('wrong');
    await run.drain();
    await run.clock.advance(3000);
    expect(await run.board.unsettled()).toHaveLength(1);

    await run.board.settle('wrong');
    expect(await run.board.unsettled()).toEqual([]);
    expect(await run.job('wrong')).toMatchObject({ state: 'cancelled' });
  });

  test('say what a cancelled job has touched, until a later job has covered that', async () => {
    const run = await start({ rate: 100 });
    run.publish('wrong', 'a', 3000, { from: OLD + 10 });
    run.publish('wrong', 'b', 3000);
    await run.clock.advance(5000);
    await run.board.cancel('wrong');
    await run.drain();
    await run.clock.advance(3000);
    const touched = { from: OLD, to: OLD + 3010, deviceIds: ['a', 'b'] };
    expect(await run.board.unsettled()).toMatchObject([{ id: 'wrong', touched }]);

    run.publish('other', 'c', 3010, { total: 1 });
    await run.drain();
    expect(await run.board.unsettled()).toHaveLength(1);
    for (const id of ['a', 'b']) run.publish('again', id, 3010, { total: 2 });
    await run.drain();
    expect(await run.board.unsettled()).toEqual([]);
    run.jobStores[1].state = 'failing';
    await expect(run.board.unsettled()).rejects.toThrow('refused');
  });

  test.each(['failing', 'hanging'] as const)(
    'hold back no data while they are %s',
    async (state) => {
      const run = await start();
      for (const store of run.jobStores) store.state = state;
      run.publish('june', 'm', 100, { total: 1 });
      await run.drain(7000);
      expect(run.sums('m')).toEqual([100, 100]);
      const listing = run.jobs.list();
      await run.clock.advance(1000);
      expect(await listing).toMatchObject([{ id: 'june', state: 'done' }]);
    },
  );

  test('and a cancellation need only one shard', async () => {
    const run = await start();
    run.jobStores[0].state = 'failing';
    run.publish('june', 'm', 30_000);
    await run.clock.advance(5000);
    await run.board.cancel('june');
    await run.drain(5000);
    expect(run.warnings[0]).toBe('Going on without one shard: refused');
    expect(run.jobs.problem).toMatch(/^Jobs cannot be reported/);
  });
});
