// The real pipeline under JOURNAL=auto, on a fake clock, fed with what meters send.
import { LocalAllowance } from '#leaky-bucket';
import {
  createDecoder,
  createLayout,
  decodeEvents,
  type Fault,
  judgeRaised,
  SecondWatch,
} from '#readings';
import { createRig, NOW, range } from '../support/pipeline-rig';
import { Dice } from './dice';
import { MemoryStore } from './memory-store';
import { ProcessClock } from './process-clock';

const layout = createLayout({ journal: 'auto' });
const series = { deviceId: 'a', key: 'device_id=a' };
const DAY = 86_400;
/** The readings' times count from here, in seconds. */
const START = (NOW - 3 * 1440) * 60;

interface Reading {
  at: number;
  usage: number;
}
interface Sent {
  readings: Reading[];
  publishedAt: number;
}

const live = (readings: Reading[]): Sent[] =>
  readings.map((reading) => ({ readings: [reading], publishedAt: reading.at + 1 }));
const together = (readings: Reading[], publishedAt: number): Sent => ({ readings, publishedAt });
const every = (step: number, count: number, offset = 0, usage = 1) =>
  range(count).map((n) => ({ at: n * step + offset, usage }));
const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);

function start(workers = 1, overrides: Parameters<typeof createRig>[0] = {}) {
  const rig = createRig({ layout, rate: 5000, ...overrides });
  const faults: Fault[] = [];
  const stores: MemoryStore[] = [];
  const startWorker = () => {
    const process = new ProcessClock(rig.clock);
    const store = new MemoryStore(rig.clock, rig.store.database, `w${stores.length}`, process);
    store.slotSeconds = 1;
    stores.push(store);
    const allowance = new LocalAllowance(process, overrides.rate ?? 5000, 0.1);
    const { stream } = rig.connect({
      shards: [{ name: 'a', store, allowance }],
      decoder: createDecoder(layout, { secondWatch: new SecondWatch() }),
      deadLetters: { send: (_, found) => Promise.resolve(void faults.push(...found)) },
    });
    return {
      requests: store.requests,
      kill() {
        process.dead = true;
        rig.broker.disconnect(stream);
      },
    };
  };
  const send = (...messages: Sent[]) => {
    for (const { readings, publishedAt } of messages) {
      const stamped = readings.map(({ at, usage }) => ({
        timestamp: new Date((START + at) * 1000).toISOString(),
        usage,
      }));
      rig.broker.publish({
        data: Buffer.from(JSON.stringify({ deviceId: 'a', readings: stamped })),
        publishTimeMs: (START + publishedAt) * 1000,
      });
    }
  };
  const all = { series, from: 0, to: Infinity };
  return {
    ...rig,
    faults,
    send,
    startWorker,
    workers: range(workers).map(startWorker),
    /** The total of the five-minute rollups, whose rows also hold their samples. */
    total: () => sum(rig.rows(1, 'a').filter((_, at) => at % 2 === 0)),
    events: () =>
      decodeEvents(layout.fields, { series, ...rig.store.database.rows('events', all) }),
  };
}

async function billed(...messages: Sent[]) {
  const rig = start();
  rig.send(...messages);
  await rig.drain();
  expect([rig.events(), rig.faults]).toEqual([[], []]);
  return rig.total();
}

describe('with the default journal', () => {
  it('bills deltas that are ten seconds apart, live or late', async () => {
    const messages = live(every(10, 360));
    expect(await billed(...messages)).toBe(360);
    const late = messages.map((message, n) => ({ ...message, publishedAt: DAY + n / 50 }));
    expect(await billed(...late)).toBe(360);
  });

  it('bills every delta of a clock that wobbles by a second', async () => {
    const dice = new Dice(1);
    const readings = every(60, 1438, 60).map(({ at }) => ({ at: at + dice.int(-1, 1), usage: 1 }));
    expect(await billed(...live(readings))).toBe(1438);
  });

  it.each([0, 17])('bills a day once that is collected again at second %i', async (second) => {
    const again = together(every(60, 1440, second), 2 * DAY);
    expect(await billed(...live(every(60, 1440, 2)), again)).toBe(1440);
  });

  it.each(['on two workers', 'across a kill'])(
    'bills the correction of a day whose original still drains, %s',
    async (how) => {
      const rig = start(how === 'on two workers' ? 2 : 1, { rate: 100 });
      let turn = 0;
      rig.broker.choose = (count) => turn++ % count;
      rig.send(together(every(60, 1440, 0, 10), DAY));
      await rig.clock.advance(5000);
      expect(rig.total()).toBeGreaterThan(0);
      expect(rig.total()).toBeLessThan(14_400);
      if (how === 'across a kill') {
        rig.workers[0].kill();
        rig.startWorker();
      }
      rig.send(together(every(60, 1440), DAY + 5));
      await rig.drain();
      expect(rig.total()).toBe(1440);
    },
  );

  it('refuses further deltas of one second by name, and takes a correction of the first', async () => {
    const rig = start();
    const deltas = [5, 7, 5].map((usage, n) => ({ at: 3.125 + n / 4, usage }));
    rig.send(...live(deltas), ...live(deltas.slice(0, 1)));
    await rig.drain();
    expect(rig.total()).toBe(5);
    expect(rig.faults.map(({ detail }) => detail)).toEqual(
      Array(2).fill(expect.stringContaining('the limit is one reading a second')),
    );

    rig.send(together([{ at: 3.125, usage: 17 }], 9));
    await rig.drain();
    expect(rig.total()).toBe(17);
    rig.send(together([{ at: 3, usage: 18 }], DAY));
    await rig.drain();
    expect([rig.total(), rig.faults.length]).toEqual([18, 2]);
  });

  it('stores an event for a minute that it cannot decide, and takes it back when that is settled', async () => {
    const rig = start();
    const [first, ...rest] = every(10, 6, 120);
    rig.send(...live([...every(10, 12), ...rest, ...every(10, 12, 180)]), together([first], DAY));
    await rig.drain();
    expect(rig.total()).toBe(25);
    expect(rig.events()).toMatchObject([{ kind: 'replaced', minute: START / 60 + 2, amount: 5 }]);

    rig.send(together([first, ...rest], 2 * DAY));
    await rig.drain();
    expect([rig.total(), rig.events()]).toEqual([30, []]);
  });

  it('reads a live meter once, however many readings it sends', async () => {
    const rig = start();
    const reads = () => rig.workers[0].requests.filter(({ kind }) => kind === 'read').length;
    let afterFirst = 0;
    for (const n of range(120)) {
      // Its pace changes from one reading in ten seconds to one in a quarter of an hour.
      await rig.clock.advance([10, 60, 900][Math.floor(n / 40)] * 1000);
      rig.send(...live([{ at: Math.floor(rig.clock.wallMs() / 1000) - START - 1, usage: 1 }]));
      await rig.drain();
      afterFirst ||= reads();
    }
    expect([rig.total(), reads()]).toEqual([120, afterFirst]);
  });

  it('writes minutes at the pace of the journal, and not in lumps', async () => {
    const rate = 500;
    const rig = start(1, { rate });
    for (const device of range(20)) rig.publish(`a${device}`, NOW - 5000, 1440);
    await rig.drain();
    for (const tier of ['journal', 0]) {
      const writes = rig.workers[0].requests.filter((r) => r.kind === 'write' && r.tier === tier);
      const sizesIn = (fromMs: number) =>
        writes
          .filter(({ sentAtMs }) => sentAtMs >= fromMs && sentAtMs < fromMs + 1000)
          .map(({ points }) => points.length);
      const seconds = range(1000).map((n) => sizesIn(2000 + n * 50));
      expect(Math.min(...seconds.map(sum))).toBeGreaterThan(0.7 * rate);
      expect(Math.max(...seconds.map(sum))).toBeLessThan(1.3 * rate);
      expect(Math.max(...seconds.flat())).toBeLessThan(rate / 3);
    }
  });
});

/** One meter's messages over a while, and what it truly used. */
function meterOf(dice: Dice) {
  const step = dice.pick([1, 5, 10, 15, 20, 30, 60, 60, 120, 300, 900, 3600]);
  const count = Math.max(dice.int(20, 40), step < 60 ? 300 / step : 0);
  const offset = dice.int(0, Math.min(step, 60) - 1);
  const again = dice.pick(['no', 'no', 'alike', 'restamped']);
  // A reading that wobbles into another minute than its re-collection is a reading of its own.
  const wobbles = step >= 5 && (again !== 'restamped' || (offset > 0 && offset % step < 59));
  const jitter = () => (wobbles && dice.chance(0.5) ? dice.int(-1, step < 60 ? 0 : 1) : 0);
  const readings = range(count).map((n) => ({
    at: 60 + n * step + offset + jitter(),
    usage: dice.int(1, 9),
  }));

  const outageFrom = dice.chance(0.5) ? dice.int(0, count - 1) : count;
  const heldBack = readings.slice(outageFrom, outageFrom + dice.int(1, count / 2));
  const messages = live(readings.filter((reading) => !heldBack.includes(reading)));
  const backAt = (heldBack.at(-1)?.at ?? 0) + dice.pick([5, 100, 5000]);
  if (dice.chance(0.5)) messages.push(together(heldBack, backAt));
  else messages.push(...heldBack.map((reading) => together([reading], backAt)));

  let truth = readings;
  // A lone correction that is stamped on the minute would be taken for that minute's total.
  const wrong = readings.find(({ at }) => at % 60 !== 0 && dice.chance(0.03));
  if (wrong) {
    const right = { ...wrong, usage: 50 };
    truth = readings.map((reading) => (reading === wrong ? right : reading));
    messages.push(together([right], 2 * DAY));
  }
  if (again !== 'no') {
    const totals = new Map<number, number>();
    for (const { at, usage } of truth) {
      const stamp = again === 'alike' ? at : at - (at % 60);
      totals.set(stamp, (totals.get(stamp) ?? 0) + usage + 1);
    }
    truth = [...totals].map(([at, usage]) => ({ at, usage }));
    if (dice.chance(0.5)) messages.push(together(truth, 2.5 * DAY));
    else messages.push(...truth.map((reading) => together([reading], 2.5 * DAY)));
  }
  const isPlain = heldBack.length === 0 && !wrong;
  return { messages, used: sum(truth.map(({ usage }) => usage)), isPlain };
}

it('bills meters of every cadence alike in any order and on any number of workers, rightly or with an event', async () => {
  const seeds = Number(process.env.METER_SEEDS ?? 150);
  let right = 0;
  for (let seed = 1; seed <= seeds; seed++) {
    const dice = new Dice(seed);
    const { messages, used, isPlain } = meterOf(dice);
    const [ordered, shuffled] = [start(), start(dice.int(1, 3), { flushIntervalMs: 20 })];
    shuffled.broker.choose = (count) => dice.int(0, count - 1);
    shuffled.broker.delayMs = () => dice.fraction() * 2000;
    ordered.send(...messages);
    shuffled.send(...messages, ...messages.filter(() => dice.chance(0.1)));
    await ordered.drain();
    await shuffled.drain();

    const events = ordered.events();
    expect({ seed, minutes: shuffled.rows(0, 'a') }).toEqual({
      seed,
      minutes: ordered.rows(0, 'a'),
    });
    expect({ seed, total: shuffled.total() }).toEqual({ seed, total: ordered.total() });
    expect({ seed, events: shuffled.events() }).toEqual({ seed, events });
    if (isPlain) expect({ seed, events }).toEqual({ seed, events: [] });
    if (events.length === 0)
      expect({ seed, total: ordered.total() }).toEqual({ seed, total: used });
    if (ordered.total() === used) right++;
  }
  expect(right / seeds).toBeGreaterThan(0.9);
});

describe('a total that is sent on top of its parts', () => {
  const hours = range(24).map((hour) => ({ at: hour * 3600, usage: 1 + (hour % 5) / 4 }));
  const totalOf = (from: number, to: number) =>
    together(
      [{ at: from * 3600, usage: sum(hours.slice(from, to).map(({ usage }) => usage)) }],
      2 * DAY,
    );
  async function eventsAfter(rig: ReturnType<typeof start>, ...messages: Sent[]) {
    for (const message of messages) {
      rig.send(message);
      await rig.drain();
    }
    return rig
      .events()
      .map(({ kind, from, to, amount }) => [kind, from - START / 60, to - START / 60, amount]);
  }

  it('is an event, whichever of its parts arrive after it', async () => {
    const [first, ...rest] = live(hours.slice(0, 6));
    const total = totalOf(0, 6);
    for (const order of [
      [first, ...rest, total],
      [total, first, ...rest],
      [...rest, total, first],
    ]) {
      expect(await eventsAfter(start(), ...order)).toEqual([['resent-total', 0, 301, 7.5]]);
    }
  });

  it.each([
    ['its parts are set to 0', hours.slice(4, 9).map(({ at }) => ({ at, usage: 0 }))],
    ['the first part is sent again', hours.slice(3, 4)],
  ])('is taken back by another worker when %s', async (_, readings) => {
    const rig = start();
    expect(await eventsAfter(rig, together(hours, DAY), totalOf(3, 9))).toHaveLength(1);
    rig.workers[0].kill();
    rig.startWorker();
    expect(await eventsAfter(rig, together(readings, 2 * DAY + 3600))).toEqual([]);
  });

  it('is what the whole journal gives, in any order of arrival and with any cache', async () => {
    const quarters = range(16).map((n) => ({ at: n * 900, usage: 1 + ((n * 7) % 5) / 4 }));
    let found = 0;
    for (let seed = 1; seed <= 25; seed++) {
      const dice = new Dice(seed);
      const later = range(4).map((n) => {
        const parts = quarters.slice(dice.int(0, 3) * 4).slice(0, dice.pick([1, 2, 4, 8]));
        const usage = dice.pick([0, 1, 1, 1]) * sum(parts.map(({ usage }) => usage));
        return together(
          [{ at: parts[dice.pick([0, 0, parts.length - 1])].at, usage }],
          DAY + n * 600,
        );
      });
      const order = [...live(quarters), ...later].map((sent) => ({ sent, turn: dice.fraction() }));
      const rig = start(1, { cacheBytes: dice.pick([0, 1e6]) });
      await eventsAfter(rig, ...order.sort((a, b) => a.turn - b.turn).map(({ sent }) => sent));
      const points = rig.store.database.journal.points({ series, from: 0, to: Infinity });
      const raised = judgeRaised(layout, series, points, [...new Set(points.minutes)]);
      expect(rig.events()).toEqual(raised.flatMap(({ event }) => event ?? []));
      found += rig.events().length;
    }
    expect(found).toBeGreaterThan(10);
  });

  it('is not looked for when a day is sent again with small corrections', async () => {
    const rig = start();
    await eventsAfter(rig, together(hours, DAY));
    const { requests } = rig.workers[0];
    const reads = () => requests.splice(0).filter(({ spans }) => spans.length > 0).length;
    reads();
    await eventsAfter(rig, together(hours, DAY + 3600));
    const unchanged = reads();
    const corrected = hours.map(({ at, usage }) => ({ at, usage: usage * 1.1 }));
    await eventsAfter(rig, together(corrected, 2 * DAY));
    expect(reads()).toBe(unchanged);
    await eventsAfter(rig, together(every(3600, 24, 0, 9), 2 * DAY + 3600));
    expect(reads()).toBeGreaterThan(unchanged);
  });
});
