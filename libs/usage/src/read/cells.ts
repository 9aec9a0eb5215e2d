import { isRegister, type Layout, numberAt, type RowValue } from '#readings';
import { type Row, rowAt } from '#rollup';
import type { Answer, Call, Periods, Selection } from '#storage';
import type { TierSpan } from './grid';
import { readPoints } from './pieces';
import type { Reader } from './reader';

/**
 * Reads what some devices used in the cells of one span, as rows with the columns of a rollup. A cell
 * may come as several rows. A register has no value in a cell that is read from minutes.
 */
export async function readCells(
  reader: Reader,
  deviceIds: readonly string[],
  { tier, cellMinutes, ...range }: TierSpan,
): Promise<Answer[]> {
  if (cellMinutes !== undefined) {
    const aggregate = tier === 0 ? aggregateMinutes : aggregateRollups;
    const periods = { minutes: cellMinutes, origin: range.from };
    return aggregate(reader, { tier, deviceIds, range }, periods);
  }
  const rollups: Answer[] = [];
  for await (const runs of readPoints(reader, tier, deviceIds, range)) {
    for (const run of runs) {
      for (const [at, minute] of run.minutes.entries()) {
        // A rollup of another time zone is left out, so that its day is found short and is read in full.
        if (reader.windows[tier].start(minute) !== minute) continue;
        rollups.push({ series: run.series, minute, cells: rowAt(run, at) });
      }
    }
  }
  return rollups;
}

async function aggregateRollups(
  reader: Reader,
  selection: Selection,
  periods: Periods,
): Promise<Answer[]> {
  const { resolutions, aggregates } = reader.layout;
  const { columns } = resolutions[selection.tier];
  const calls = columns.map((_, column): Call => ({ fn: 'sum', column }));
  for (const { fn, column } of aggregates) {
    if (fn === 'min' || fn === 'max' || fn === 'last') calls[column] = { fn, column };
  }
  const answers = await reader.aggregate(selection, calls, periods);
  const idOf = ({ series, minute }: Answer): string => `${minute} ${series.key}`;
  for (const { column, countColumn } of aggregates) {
    if (countColumn === undefined || answers.length === 0) continue;
    // A mean of rollups is weighted by their counts.
    const products = await reader.paced(selection.deviceIds.length, () =>
      reader.queries.sumOfProducts(selection, [column, countColumn], periods),
    );
    const sums = new Map(products.map((product) => [idOf(product), numberAt(product.cells, 0)]));
    for (const answer of answers) {
      answer.cells[column] = (sums.get(idOf(answer)) ?? NaN) / numberAt(answer.cells, countColumn);
    }
  }
  return answers;
}

/** It asks for the count of each field, and then for each function but those of registers. */
async function aggregateMinutes(
  reader: Reader,
  selection: Selection,
  periods: Periods,
): Promise<Answer[]> {
  const { layout } = reader;
  const counts = layout.fields.map((_, column): Call => ({ fn: 'count', column }));
  const functions = layout.aggregates.flatMap(({ fn, field }) =>
    isRegister({ fn }) ? [] : { fn: fn as Call['fn'], column: field },
  );
  const answers = await reader.aggregate(selection, [...counts, ...functions], periods);
  return answers.map((answer) => ({ ...answer, cells: asRollup(layout, answer.cells) }));
}

/** InfluxDB counts values and not points, so the samples are those of the fullest field. */
function asRollup({ fields, aggregates }: Layout, answers: Row): RowValue[] {
  const rollup: RowValue[] = [];
  let next = fields.length;
  for (const aggregate of aggregates) {
    const { field, column, countColumn } = aggregate;
    rollup[column] = isRegister(aggregate) ? NaN : answers[next++];
    if (countColumn !== undefined) rollup[countColumn] = answers[field] || NaN;
  }
  return [...rollup, Math.max(...fields.map((_, field) => numberAt(answers, field)))];
}
