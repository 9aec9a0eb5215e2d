import { createLayout, type JournalMode } from '../model/layout';
import { eventsOfJournal, hasSeveralDeltas } from './events';
import { minutesOfJournal } from './minutes';
import { journalPointsOf, mergeJournalPoints, noJournalPoints, timesOfPoint } from './points';

const MINUTE = 29_500_000;
const HOUR = 3600;
const series = { deviceId: 'm', key: 'device_id=m' };
const journalOf = (journal: JournalMode = 'auto') => createLayout({ journal }).journal!;

/** Seconds from `MINUTE` to the stamp, the value, and seconds from the stamp until it was published. */
type Reading = [at: number, value: number, delay: number];

const sent = (stamps: number[], value: number, delay = 2) =>
  stamps.map((at): Reading => [at, value, delay]);
/** One message has one publish time, so each of its readings has another delay. */
const oneMessage = (stamps: number[], value: number, publishedAt: number) =>
  stamps.map((at): Reading => [at, value, publishedAt - at]);
const every = (step: number, from: number, to: number) =>
  Array.from({ length: Math.ceil((to - from) / step) }, (_, n) => from + n * step);
const QUARTERS = [0, 15, 30, 45];

function pointsOf(readings: Reading[], journal = journalOf()) {
  return readings.reduce((points, [at, value, delay]) => {
    const run = {
      series,
      minutes: [MINUTE + Math.floor(at / 60)],
      seconds: journal.slotSeconds === 1 ? [(at + 6000) % 60] : undefined,
      values: [value],
      publishedAtMs: (MINUTE * 60 + at + delay) * 1000,
    };
    return mergeJournalPoints(points, journalPointsOf(journal, run), 1);
  }, noJournalPoints());
}

function totalOf(readings: Reading[], mode?: JournalMode) {
  const journal = journalOf(mode);
  return minutesOfJournal(journal, pointsOf(readings, journal))
    .values.map(Number)
    .reduce((a, b) => a + b);
}

const eventsOf = (readings: Reading[]) =>
  eventsOfJournal(journalOf(), series, pointsOf(readings), 0, Infinity).map(
    ({ kind, minute, amount }) => [kind, minute - MINUTE, amount],
  );

describe('a minute under auto', () => {
  test.each<[string, Reading[][], number]>([
    ['counts a repeated reading once', [sent([8, 8], 4), sent([8], 4, 300)], 4],
    ['takes a correction within seconds', [sent([0], 4), sent([0], 9, 5)], 9],
    ['takes a correction hours later', [sent([8], 4), sent([8], 9, HOUR)], 9],
    ['adds up deltas', [sent(QUARTERS, 2)], 8],
    ['adds up two readings of a wobbling clock', [sent([1, 58], 4)], 8],
    ['adds up deltas that all come late', [oneMessage(QUARTERS, 2, HOUR)], 8],
    ['adds up a late message that has both ends of it', [oneMessage([0, 59], 4, HOUR)], 8],
    ['adds up the parts of an outage', [sent([0, 15], 2), sent([30, 45], 2, HOUR)], 8],
    ['adds up the end of an outage', [sent([0, 15], 2, HOUR), sent([30, 45], 2)], 8],
    ['adds one delta that was held back', [sent([0, 15, 30], 2), sent([45], 2, HOUR)], 8],
    ['adds its first delta up to ten minutes late', [sent([15, 30], 2), sent([0], 2, 600)], 6],
    ['corrects one delta', [sent(QUARTERS, 2), sent([30], 5, HOUR)], 11],
    ['corrects every delta', [sent(QUARTERS, 2), oneMessage(QUARTERS, 3, HOUR)], 12],
    ['gives way to its total', [sent(QUARTERS, 2), sent([0], 9, 601)], 9],
    ['takes a restamped reading', [sent([8], 4), sent([41], 9, 63)], 9],
    ['adds another stamp whose delay is a minute longer', [sent([8], 4), sent([41], 9, 62)], 13],
    ['takes the last of three', [sent([8], 4), sent([41], 9, HOUR), sent([0], 5, 2 * HOUR)], 5],
  ])('%s, in any order', (_name, parts, total) => {
    expect(totalOf(parts.flat())).toBe(total);
    expect(totalOf(parts.flat().reverse())).toBe(total);
  });

  it('differs from 1s in a restamped reading, and from 1m in deltas', () => {
    expect(totalOf([...sent([8], 4), ...sent([0], 9, HOUR)], '1s')).toBe(13);
    expect(totalOf(sent(QUARTERS, 2), '1m')).toBe(2);
  });

  it('lets the later write win within a tick', () => {
    expect(totalOf([...sent([8], 4, 2.1), ...sent([8], 9, 2.9)])).toBe(9);
  });

  it('is made for each field by itself', () => {
    const fields = ['a', 'b'].map((name) => ({ name, fn: 'sum', int: false }) as const);
    const journal = createLayout({ journal: 'auto', fields }).journal!;
    const [live, late] = [
      { seconds: [8], values: [4, 6], publishedAtMs: (MINUTE + 1) * 60_000 },
      { seconds: [0], values: [NaN, 9], publishedAtMs: (MINUTE + 99) * 60_000 },
    ].map((run) => journalPointsOf(journal, { series, minutes: [MINUTE], ...run }));
    expect(minutesOfJournal(journal, mergeJournalPoints(live, late, 2)).values).toEqual([4, 9]);
  });
});

it.each(['auto', '1m'] as const)('gives back the times of a point under %s', (mode) => {
  const slotMs = MINUTE * 60_000 + (mode === 'auto' ? 8000 : 0);
  expect(timesOfPoint(journalOf(mode), pointsOf(sent([8], 1, 40), journalOf(mode)), 0)).toEqual({
    slotMs,
    publishedAtMs: MINUTE * 60_000 + 48_000,
  });
});

describe('the events of a sum', () => {
  const around = (step: number) => sent([...every(step, -180, 0), ...every(step, 60, 240)], 2);

  test.each<[string, Reading[][], number, unknown[]]>([
    [
      'only its first delta comes late',
      [sent([15, 30, 45], 2), sent([0], 2, HOUR)],
      15,
      ['replaced', 0, 6],
    ],
    ['an outage parts its two deltas', [sent([0], 3), sent([30], 2, HOUR)], 30, ['replaced', 0, 3]],
    [
      'its deltas come again under other stamps',
      [sent([4, 19, 34, 49], 2), sent(QUARTERS, 3, HOUR)],
      15,
      ['interleaved', 0, -8],
    ],
  ])('name a minute where %s, with or without readings around it', (_name, parts, step, event) => {
    const stamps = parts.flat().map(([at]) => at);
    expect(eventsOf([...parts.flat(), ...oneMessage(stamps, 1, 9 * HOUR)])).toEqual([]);
    expect(eventsOf(parts.flat())).toEqual([event]);
    expect(eventsOf([...parts.flat(), ...around(step)])).toEqual([event]);
  });

  it('name both ends of an outage that part two deltas', () => {
    const live = sent([...every(30, -120, 30), ...every(30, 630, 800)], 2);
    expect(eventsOf([...live, ...oneMessage(every(30, 30, 630), 2, 900)])).toEqual([
      ['replaced', 0, 2],
      ['replaced', 10, 2],
    ]);
  });

  it('name both minutes of an outage that holds back one delta of each', () => {
    const live = sent([...every(30, -110, 40), ...every(30, 100, 250)], 2);
    expect(eventsOf([...live, ...oneMessage([40, 70], 2, 900)])).toEqual([
      ['replaced', 0, 2],
      ['replaced', 1, 2],
    ]);
  });

  const again = (stamps: number[]) => oneMessage(stamps, 3, 9 * HOUR);
  const wobbling = every(60, 0, 1800).map((at, n) => at + [1, -1, -1, 1, 0][n % 5]);
  test.each<[string, Reading[][]]>([
    ['deltas', [sent(every(10, 0, 600), 1)]],
    ['a wobbling clock', [sent(wobbling, 1)]],
    ['an outage', [sent(every(10, 0, 30), 1), again(every(10, 30, 300))]],
    ['two deltas that were retried', [sent([0, 20, 30, 50], 1), sent([10, 40], 1, 200)]],
    ['deltas that are collected again', [sent(every(10, 0, 600), 1), again(every(10, 0, 600))]],
    [
      'deltas that are collected again as totals',
      [sent(every(10, 0, 600), 1), again(every(60, 0, 600))],
    ],
    ['minutes that are restamped', [sent(every(60, 2, 600), 1), again(every(60, 17, 600))]],
    ['a wobbling clock that is restamped', [sent(wobbling, 1), again(every(60, 0, 1800))]],
    [
      'quarter hours that are restamped on the minute',
      [sent(every(900, 30, 9000), 1), again(every(900, 0, 9000))],
    ],
    [
      'quarter hours that are restamped otherwise',
      [sent(every(900, 2, 9000), 1), again(every(900, 17, 9000))],
    ],
    ['an idle meter', [sent([15, 30, 45], 0), sent([0], 0, HOUR)]],
  ])('leave alone %s', (_name, parts) => {
    expect(eventsOf(parts.flat())).toEqual([]);
  });
});

it('tells several deltas a minute from a wobbling clock and from a re-collection', () => {
  const isSeveral = (readings: Reading[]) => hasSeveralDeltas(journalOf(), pointsOf(readings));
  expect(isSeveral(sent([0, 30], 1))).toBe(true);
  expect(isSeveral(sent([0, 59], 1))).toBe(false);
  expect(isSeveral([...sent([20], 1), ...sent([0], 1, HOUR)])).toBe(false);
});
