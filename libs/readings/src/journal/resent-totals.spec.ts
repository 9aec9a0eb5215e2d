import { createLayout, type LayoutOptions } from '../model/layout';
import { journalPointsOf, mergeJournalPoints, noJournalPoints } from './points';
import { judgeRaised, revisedMinutes } from './resent-totals';

const MIDNIGHT = 20_000 * 1440;
const series = { deviceId: 'm', key: 'device_id=m' };
/** Minutes after `MIDNIGHT`, the value, and the second of the stamp. */
type Reading = [minute: number, value: number, second?: number];

const varied = (minute: number) => 1 + ((minute * 7919) % 101) / 100;
const every = (step: number, valueAt: (minute: number) => number, from = 0, to = 2880) =>
  Array.from({ length: (to - from) / step }, (_, at): Reading => {
    const minute = from + at * step;
    return [minute, valueAt(minute)];
  });
const totalOf = (readings: Reading[], from: number, to: number) =>
  readings.reduce((sum, [minute, value]) => sum + (minute >= from && minute < to ? value : 0), 0);

/** The span of each event, when `first` was sent live and `again` three days later. */
function spansOf(first: Reading[], again: Reading[], options: LayoutOptions = {}) {
  const layout = createLayout({ journal: 'auto', ...options });
  const journal = layout.journal!;
  let points = noJournalPoints();
  for (const [readings, delay] of [
    [first, 1],
    [again, 4320],
  ] as const) {
    for (const [offset, value, second = 0] of readings) {
      const minute = MIDNIGHT + offset;
      const publishedAtMs = (minute + delay) * 60_000;
      const run = { series, minutes: [minute], values: [value], seconds: [second], publishedAtMs };
      points = mergeJournalPoints(points, journalPointsOf(journal, run), 1);
    }
  }
  const revised = revisedMinutes(journal, points, [...new Set(points.minutes)]);
  return judgeRaised(layout, series, points, revised).flatMap(({ event }) =>
    event ? [[event.from - MIDNIGHT, event.to - MIDNIGHT]] : [],
  );
}

describe('a span that is sent again as one reading', () => {
  const quarters = every(15, varied);

  test.each([
    ['a day', 0, 1440],
    ['one hour', 600, 660],
    ['half an hour', 630, 660],
    ['seven hours that end before midnight', 480, 900],
    ['a day from 06:00', 360, 1800],
    ['an hour from a quarter past', 615, 675],
  ])('is found if it is %s', (_, from, to) => {
    expect(spansOf(quarters, [[from, totalOf(quarters, from, to)]])).toEqual([[from, to - 14]]);
  });

  test.each(['auto', '1s', '1m'] as const)('is found for each hour under JOURNAL=%s', (journal) => {
    const hours = every(60, (from) => totalOf(quarters, from, from + 60), 0, 120);
    expect(spansOf(quarters, hours, { journal })).toEqual([
      [0, 46],
      [60, 106],
    ]);
  });

  test('is found if its parts had other stamps, or several to a minute', () => {
    const late = quarters.map(([minute, value]): Reading => [minute, value, 2]);
    expect(spansOf(late, [[60, totalOf(late, 60, 120)]])).toEqual([[60, 106]]);
    const deltas = every(1, () => 1, 0, 30).flatMap(([minute]) =>
      [0, 20, 40].map((second): Reading => [minute, 1, second]),
    );
    expect(spansOf(deltas, [[0, 45]])).toEqual([[0, 15]]);
  });

  test('lies before its total where timestamps mark the end', () => {
    const ends = every(15, varied, 14, 1454);
    const again: Reading[] = [[719, totalOf(ends, 660, 720)]];
    expect(spansOf(ends, again, { timestampMarks: 'end' })).toEqual([[674, 720]]);
  });

  test.each<[string, Reading[], Reading[]]>([
    ['a day that is corrected fourfold', every(15, () => 1), every(15, () => 4, 0, 1440)],
    ['a dropout that is corrected', every(15, (minute) => (minute === 60 ? 0 : 1)), [[60, 1]]],
    ['one of many equal readings that is doubled', every(60, () => 0.1), [[120, 0.2]]],
    ['a correction that fits no usual span', every(60, () => 1), [[120, 15]]],
    ['a correction by as much as the next reading', quarters, [[615, totalOf(quarters, 615, 645)]]],
    [
      'a total whose parts are set to 0',
      every(15, () => 1),
      every(15, (at) => (at ? 0 : 4), 0, 60),
    ],
  ])('is not seen in %s', (_, first, again) => {
    expect(spansOf(first, again)).toEqual([]);
  });
});
