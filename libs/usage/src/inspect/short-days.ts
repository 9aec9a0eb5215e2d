// A day that has too few samples is read in full, to find what it lacks. Two kinds of meter have such
// days all month, and to read them would cost a hundred times their rollups. So they are counted.
import { samplesOf } from '#rollup';
import type { Range } from '#storage';
import { extentOf, lengthOf, overlaps } from '../read/range';
import type { Batch } from './batch';
import type { Gap, History } from './history';
import { intervalOfReadings, isComplete, readingsDue } from './intervals';

/** A wobbling clock leaves many of a day's minutes empty. Fewer are looked at one by one. */
const LEAST_WOBBLED_MINUTES = 20;
/** A meter that has some of its readings, but not all, on more days than this is a lossy one. */
const MOST_SHORT_DAYS_READ = 7;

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
  if (ended.length === 0 || question.findsEveryGap || registers.length > 0) return;
  if (batch.grid.readsMinutesIn(range)) return;
  const span = extentOf(ended);
  // Another series of the same device may fill the gaps.
  const lossy = batch
    .historiesOf()
    .filter((one) => batch.historiesOf([one.series.deviceId]).length === 1 && isLossy(one, span));
  // Rollups are also short if they are stale, or if some minute holds two readings.
  const sound = await countedAs(batch, lossy, 0, span);
  const fast = sound.filter((one) => layout.journal && intervalOf(one) === 1);
  const steady = await countedAs(batch, fast, 'journal', span);
  for (const history of sound.filter((one) => !fast.includes(one) || steady.includes(one))) {
    history.interval = intervalOf(history);
    history.shortCells = shortfallsOf(history, span);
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

/** The days of a lossy meter may have no count in common, and its first minutes then show its interval. */
const intervalOf = ({ interval, firstMinutes }: History): number | undefined =>
  interval ?? intervalOfReadings(firstMinutes);

function isLossy(history: History, span: Range): boolean {
  const { inquiry, days } = history;
  const interval = intervalOf(history);
  const short = days.filter(
    (day) => overlaps(day, span) && day.samples > 0 && !isComplete(inquiry, interval, day),
  );
  if (interval === undefined || short.length <= MOST_SHORT_DAYS_READ) return false;
  // A cell that has too many readings may have taken one from its neighbour.
  return shortfallsOf(history, inquiry.daysRead).every(({ count }) => count > 0);
}

/** The cells that do not have the readings that were due. The count is negative if they have more. */
function shortfallsOf(history: History, span: Range): Gap[] {
  const { inquiry, grid, cells } = history;
  const interval = intervalOf(history) ?? 1;
  const countOf = (cell: Range): number =>
    readingsDue(inquiry.layout.zone, interval, cell) - samplesOf(cells.get(cell.from));
  return grid
    .cellsIn(span)
    .filter((cell) => countOf(cell) !== 0)
    .map((cell) => ({ ...cell, count: countOf(cell) }));
}
