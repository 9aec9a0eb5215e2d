// A day that has too few samples is read in full, to find what it lacks. Two kinds of meter have such
// days all month, and to read them would cost a hundred times their rollups. So InfluxDB counts them.
import { samplesOf } from '#rollup';
import type { Range } from '#storage';
import { extentOf, lengthOf, overlaps } from '../read/range';
import { devicesOf } from '../read/rows';
import { agreeingWith } from './agreement';
import type { Batch } from './batch';
import type { Gap, History } from './history';
import { intervalOfReadings, isComplete, latestReadings, readingsDue } from './intervals';

/** A wobbling clock leaves many of a day's minutes empty. Fewer are looked at one by one. */
const LEAST_WOBBLED_MINUTES = 20;
/** A meter that has some of its readings, but not all, on more days than this is a lossy one. */
const MOST_SHORT_DAYS_READ = 7;
/** The median time between this many readings is the interval, unless half of them are lost. */
const READINGS_LOOKED_UP = 24;

/** Clears the days on which a wobbling clock has put two readings into some minutes, and lost none. */
export async function clearWobblingDays(batch: Batch): Promise<void> {
  const { layout, days, range } = batch.inquiry;
  for (const [at, day] of days.entries()) {
    if (!layout.journal || !overlaps(day, range)) continue;
    const short = batch.historiesOf().filter(({ interval, days: own }) => {
      const empty = lengthOf(day) - own[at].samples;
      return interval === 1 && empty >= LEAST_WOBBLED_MINUTES && empty < lengthOf(day) / 2;
    });
    // A reading counts in the day of its nearest minute, as the clock may wobble around midnight too.
    const nearest = { from: day.from - 0.5, to: day.to - 0.5 };
    const whole = await countedAs(batch, short, 'journal', nearest, () => lengthOf(day));
    for (const history of await countedAs(batch, whole, 0, day)) history.days[at].isSuspect = false;
  }
}

/** Clears the days of each lossy meter, whose gaps are then told by its cells. */
export async function clearLossyDays(batch: Batch): Promise<void> {
  const { layout, days, range, settled, registers, question } = batch.inquiry;
  const ended = days.filter((day) => overlaps(day, range) && day.to <= settled);
  // A register may lose nothing by a gap, which only its readings show.
  if (question.findsEveryGap || registers.length > 0) return;
  if (ended.length <= MOST_SHORT_DAYS_READ || batch.grid.readsMinutesIn(range)) return;
  const span = extentOf(ended);
  // Another series of the same device may fill the gaps.
  const irregular = batch
    .historiesOf()
    .filter((one) => batch.historiesOf([one.series.deviceId]).length === 1)
    .filter((one) => isOftenShort(one, one.interval, span));
  // The days of a lossy meter may have no count in common, and its last readings then show its interval.
  const unknown = devicesOf(irregular.filter(({ interval }) => interval === undefined));
  const latest = await latestReadings(
    batch.reader,
    0,
    unknown,
    extentOf(ended.slice(-2)),
    READINGS_LOOKED_UP,
  );
  const lossy = new Map<History, { interval: number; cells: Gap[] }>();
  for (const history of irregular) {
    const interval = history.interval ?? intervalOfReadings(latest.get(history.series.key) ?? []);
    if (interval === undefined || !isOftenShort(history, interval, span)) continue;
    const cells = irregularCells(history, interval);
    // A cell that has too many readings may have taken one from its neighbour.
    if (cells.every(({ count }) => count > 0)) lossy.set(history, { interval, cells });
  }
  // The rollups may also be stale, or be short because some minutes hold two readings.
  const sound = await agreeingWith(batch, [...lossy.keys()], 0, span);
  const fast = sound.filter((one) => layout.journal && lossy.get(one)?.interval === 1);
  const steady = await countedAs(batch, fast, 'journal', span);
  for (const [history, { interval, cells }] of lossy) {
    if (!(fast.includes(history) ? steady : sound).includes(history)) continue;
    history.interval = interval;
    history.shortCells = cells.filter((cell) => overlaps(cell, span));
    for (const day of history.days) if (overlaps(day, span)) day.isSuspect = false;
  }
}

/** The series of which a tier holds the expected number of points in a span, by default their samples. */
async function countedAs(
  batch: Batch,
  histories: readonly History[],
  tier: 0 | 'journal',
  span: Range,
  expected = (history: History): number => samplesOf(history.totalOf([span])),
): Promise<History[]> {
  const fields = [...batch.inquiry.layout.fields.keys()];
  const counts = await batch.measure(histories, { tier, fn: 'count', fields, spans: [span] });
  // InfluxDB counts values and not points, so the count is that of the fullest field.
  return [...counts]
    .filter(([history, [byField]]) => Math.max(...byField) === expected(history))
    .map(([history]) => history);
}

function isOftenShort(
  { inquiry, days }: History,
  interval: number | undefined,
  span: Range,
): boolean {
  const begun = days.filter((day) => overlaps(day, span) && day.samples > 0);
  return begun.filter((day) => !isComplete(inquiry, interval, day)).length > MOST_SHORT_DAYS_READ;
}

/** The cells that lack readings, with a negative count if they have more than were due. */
function irregularCells({ inquiry, grid, cells }: History, interval: number): Gap[] {
  const gaps: Gap[] = [];
  for (const cell of grid.cellsIn(inquiry.daysRead)) {
    const count =
      readingsDue(inquiry.layout.zone, interval, cell) - samplesOf(cells.get(cell.from));
    if (count !== 0) gaps.push({ ...cell, count });
  }
  return gaps;
}
