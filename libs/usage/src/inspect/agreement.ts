// A recount reads every rollup, so it is spared where the tiers plainly agree. These checks only notice
// a difference. Which tier is right is left to `reconcile`.
import { groupedBy } from '#common';
import { isRegister, type Layout } from '#readings';
import { isEqual, type Row, samplesOf } from '#rollup';
import type { Range } from '#storage';
import { readCells } from '../read/cells';
import { lengthOf, overlap, overlaps } from '../read/range';
import { addUpMinutes, devicesOf } from '../read/rows';
import type { Batch } from './batch';
import type { History } from './history';

/** The devices whose cells in a span are taken as they are, provided that their minutes add up to them. */
export async function withSoundRollups(
  batch: Batch,
  deviceIds: readonly string[],
  span: Range,
): Promise<readonly string[]> {
  const { reader, grid } = batch;
  const { range, registers, question } = batch.inquiry;
  if (question.tier !== undefined || grid.readsMinutesIn(overlap(span, range))) return [];
  // To book a register again takes weeks of its minutes, so its rollups are believed.
  if (registers.length > 0) return deviceIds;
  const withEvery = (ids: readonly string[], test: (history: History) => boolean): string[] =>
    ids.filter((id) => batch.historiesOf([id]).length > 0 && batch.historiesOf([id]).every(test));
  // A day with no cell may have a rollup that is off its edges, which only a recount finds.
  let sound = withEvery(deviceIds, ({ days }) =>
    days.every((day) => day.row ?? !overlaps(day, span)),
  );
  for (const tier of reader.tiers.slice(1)) {
    if (grid.tierSpans.every((one) => one.tier === tier || !overlaps(one, span))) continue;
    const agreeing = new Set(await agreeingWith(batch, batch.historiesOf(sound), tier, span));
    sound = withEvery(sound, (one) => agreeing.has(one));
  }
  return sound;
}

/** The series whose cells in a span add up to what InfluxDB makes of one of their tiers. */
export async function agreeingWith(
  batch: Batch,
  histories: readonly History[],
  tier: number,
  span: Range,
): Promise<History[]> {
  const tierSpan = { ...span, tier, cellMinutes: lengthOf(span) };
  const found = await readCells(batch.reader, devicesOf(histories), tierSpan);
  // A series that only this tier holds gets its history here, so that it is not overlooked.
  const totals = new Map(found.map(({ series, cells }) => [batch.historyOf(series), cells]));
  const { layout } = batch.inquiry;
  return histories.filter((one) => areAlike(layout, one.totalOf([span]), totals.get(one)));
}

/** Whether the minutes that were read of a span give each of its cells. */
export function minutesAddUp(history: History, span: Range): boolean {
  const { grid, cells, inquiry } = history;
  const byCell = groupedBy(history.excerptOf(span).readings, ({ from }) => grid.cellAt(from));
  return grid.cellsIn(span).every(({ from }) => {
    const minutes = (byCell.get(from) ?? []).map(({ row }) => row);
    return areAlike(inquiry.layout, cells.get(from), addUpMinutes(inquiry.layout, minutes));
  });
}

const areAlike = ({ aggregates }: Layout, a: Row | undefined, b: Row | undefined): boolean =>
  samplesOf(a) === samplesOf(b) &&
  aggregates.every(
    ({ fn, column, int }) =>
      isRegister({ fn }) || isEqual(a?.[column] ?? NaN, b?.[column] ?? NaN, int),
  );
