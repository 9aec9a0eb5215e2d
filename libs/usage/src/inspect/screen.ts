// Most meters are regular, and their cells are then all that is read of them. This file picks the
// days that must be read in full. It may pick too many, which costs only time.
import { numberAt, readsZero } from '#readings';
import type { Range } from '#storage';
import { appendSpan, contains, overlap, overlaps } from '../read/range';
import type { Batch } from './batch';
import { mayBeOneStream } from './channels';
import type { Day, History } from './history';
import { DAYS_ESTIMATED_FROM, type Inquiry } from './inquiry';
import { intervalOfCounts, isComplete } from './intervals';
import { daysWithOutliers, risesDaily } from './outliers';
import { clearLossyDays, clearWobblingDays } from './short-days';

/** Gives, for each device in order, the spans of whole days that must be read in full. */
export async function screen(batch: Batch): Promise<Map<string, Range[]>> {
  const { inquiry, deviceIds } = batch;
  for (const { days, interval } of batch.historiesOf())
    for (const day of days) day.isSuspect = !isComplete(inquiry, interval, day);
  await clearWobblingDays(batch);
  await clearLossyDays(batch);
  batch.historiesOf().forEach(suspectValues);
  await suspectMissingValues(batch);
  await suspectZeros(batch);
  return new Map(deviceIds.map((id) => [id, spansToRead(inquiry, batch.historiesOf([id]))]));
}

/** Suspects the days whose totals cannot be taken as they are, or look wrong. */
function suspectValues(history: History): void {
  const { inquiry, grid, days } = history;
  const { layout, registers, sums, range } = inquiry;
  const lacksFunction = (day: Day | undefined): boolean =>
    layout.aggregates.some(
      ({ field, column, countColumn = column }) =>
        day?.row && !Number.isNaN(day.row[field]) && Number.isNaN(day.row[countColumn]),
    );
  const looksLikeRegister = sums.some(({ column }) => risesDaily(history, column));
  for (const [at, day] of days.entries()) {
    // InfluxDB can neither follow a register through minutes, nor count points of several fields.
    const needsPoints =
      registers.length > 0 || (layout.fields.length > 1 && day.samples < day.to - day.from);
    if (needsPoints && grid.readsMinutesIn(overlap(day, range))) day.isSuspect = true;
    // A function that was added to a field is lacking from the older rollups, up to some time of a day.
    if (looksLikeRegister || lacksFunction(day) || lacksFunction(days[at - 1]))
      day.isSuspect = true;
  }
}

/**
 * A rollup counts its minutes, but not those of each field. So where a reading may lack a field that
 * measures use, InfluxDB counts that field's values in the finest tier.
 */
async function suspectMissingValues(batch: Batch): Promise<void> {
  const { inquiry } = batch;
  const { layout, days: spans, usages, range } = inquiry;
  const optional = usages.filter(({ field }) => !layout.fields[field].required);
  const fields = [...new Set(optional.map(({ field }) => field))];
  if (layout.fields.length === 1 || fields.length === 0) return;
  const tier = inquiry.finestKept(range.from);
  const counts = await batch.measure(batch.historiesOf(), { tier, fn: 'count', fields, spans });
  for (const [history, byDay] of counts) {
    for (const [index, field] of fields.entries()) {
      const counted = spans.map((day, at) => ({ ...day, samples: byDay[at].at(index) ?? 0 }));
      history.hasField[field] = counted.some(({ samples }) => samples > 0);
      if (!history.hasField[field]) continue;
      const interval = (history.fieldIntervals[field] = intervalOfCounts(counted));
      for (const [at, day] of history.days.entries()) {
        const isInEvery = tier === 0 && counted[at].samples === day.samples;
        if (!isInEvery && !isComplete(inquiry, interval, counted[at])) day.isSuspect = true;
      }
    }
  }
}

/**
 * A register that has failed gives zeros, and its rollups then look like those of an idle one. Only
 * the minutes tell the two apart. It matters only on a day that holds an edge of some row or peak.
 */
async function suspectZeros(batch: Batch): Promise<void> {
  const { layout, days, registers, range, question } = batch.inquiry;
  const isDivided = question.every ?? question.bands ?? question.peak ?? question.accounts;
  const fields = registers.map(({ field }) => field).filter((at) => !readsZero(layout.fields[at]));
  for (const [at, day] of fields.length > 0 ? days.entries() : []) {
    if (!isDivided && !contains(day, range.from - 1) && !contains(day, range.to - 1)) continue;
    const stoodStill = ({ cells }: History): boolean =>
      batch.grid.valuesIn(cells, [day]).some((row) => fields.some((on) => numberAt(row, on) === 0));
    const still = batch.historiesOf().filter((one) => !one.days[at].isSuspect && stoodStill(one));
    const least = await batch.measure(still, { tier: 0, fn: 'min', fields, spans: [day] });
    for (const [history, [values]] of least) history.days[at].isSuspect = values.includes(0);
  }
}

/** The days to read of one device's series. Those outside the range are read only if they bear on it. */
function spansToRead(inquiry: Inquiry, histories: readonly History[]): Range[] {
  const { days, range, registers, sums, usages, question } = inquiry;
  const reach = registers.length > 0 || histories.length > 1 ? 1 : 0;
  const near = { from: range.from - reach, to: range.to + reach };
  const outlying = histories.flatMap((history) =>
    usages.flatMap(({ column }) => daysWithOutliers(history, column)),
  );
  const isOutlying = (day: Range): boolean => outlying.some(({ from }) => from === day.from);
  const mayBeDoubled = histories.some((a, at) =>
    histories.slice(0, at).some((b) => mayBeOneStream(a, b)),
  );
  const isSuspect = (day: Range, at: number): boolean =>
    histories.length === 0 ||
    isOutlying(day) ||
    histories.some((one) => one.days[at].isSuspect) ||
    (mayBeDoubled && histories.filter((one) => one.days[at].row).length > 1);
  const lacksInterval = histories.some(({ interval }) => interval === undefined);
  const isNeeded = days.map(
    (day, at) => lacksInterval || (overlaps(day, near) && isSuspect(day, at)),
  );
  if (!isNeeded.includes(true)) return [];
  // An outlier outside the range is read too, or it would pass for usual use.
  const isWanted = days.map((day, at) => isNeeded[at] || isOutlying(day));
  const ahead = question.estimate && sums.length > 0 ? DAYS_ESTIMATED_FROM : 0;
  const spans: Range[] = [];
  for (const [at, day] of days.entries()) {
    if (isWanted.slice(at, at + ahead + 1).includes(true)) appendSpan(spans, day);
  }
  return spans;
}
