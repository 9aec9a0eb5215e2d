// A cell is one series' total between two neighbouring edges: those of the local days, and whichever
// others the question needs. It has the columns of a rollup. Every answer is added up from cells.
import {
  isRegister,
  type Layout,
  numberAt,
  type RowValue,
  type Series,
  type Windows,
} from '#readings';
import { type Row, rowAt } from '#rollup';
import type { Answer, Call, Range } from '#storage';
import type { Reader } from './reader';

/** Neighbouring cells that one statement reads. */
export interface TierSpan extends Range {
  readonly tier: number;
  /** The length of each cell that the server adds up, or undefined if each is one stored rollup. */
  readonly cellMinutes: number | undefined;
}

/** Gives the tier to read a cell from, or undefined if none will do. */
export type TierChoice = (cell: Range) => number | undefined;

/** Joins the cells between some ascending edges into as few spans as the tiers allow. */
export function tierSpansOf(
  edges: readonly number[],
  windows: readonly Windows[],
  tierFor: TierChoice,
): TierSpan[] {
  const tierSpans: TierSpan[] = [];
  for (let at = 1; at < edges.length; at++) {
    const [from, to] = [edges[at - 1], edges[at]];
    const tier = tierFor({ from, to });
    if (tier === undefined) continue;
    const cellMinutes = tier > 0 && windows[tier].end(from) === to ? undefined : to - from;
    const last = tierSpans.at(-1);
    if (last?.to === from && last.tier === tier && last.cellMinutes === cellMinutes) {
      tierSpans[tierSpans.length - 1] = { ...last, to };
    } else tierSpans.push({ from, to, tier, cellMinutes });
  }
  return tierSpans;
}

/** One series' cells, each under the minute at which it starts. An empty cell is left out. */
export interface SeriesCells {
  readonly series: Series;
  readonly cells: Map<number, Row>;
}

/** Reads the cells of some devices, by series key. A register has no value in a cell of minutes. */
export async function readCells(
  reader: Reader,
  deviceIds: readonly string[],
  tierSpans: readonly TierSpan[],
): Promise<Map<string, SeriesCells>> {
  const found = new Map<string, SeriesCells>();
  for (const tierSpan of tierSpans) {
    for (const { series, minute, cells } of await readTierSpan(reader, deviceIds, tierSpan)) {
      const own = found.get(series.key) ?? { series, cells: new Map<number, Row>() };
      found.set(series.key, own);
      own.cells.set(minute, cells);
    }
  }
  return found;
}

async function readTierSpan(
  reader: Reader,
  deviceIds: readonly string[],
  { from, to, tier, cellMinutes }: TierSpan,
): Promise<Answer[]> {
  const { layout, windows, queries } = reader;
  const selection = { tier, deviceIds, range: { from, to } };
  if (cellMinutes === undefined) {
    const runs = await reader.pacedByRows(deviceIds, () => queries.points(selection));
    const rollups = runs.flatMap((run) =>
      run.minutes.map((minute, at) => ({ series: run.series, minute, cells: rowAt(run, at) })),
    );
    // A rollup of another time zone is left out, so that its day is found short and is read in full.
    return rollups.filter(({ minute }) => windows[tier].start(minute) === minute);
  }
  const periods = { minutes: cellMinutes, origin: from };
  if (tier === 0) {
    const answers = await reader.aggregate(selection, callsOnMinutes(layout), periods);
    return answers.map((answer) => ({ ...answer, cells: cellOfMinutes(layout, answer.cells) }));
  }
  const calls = layout.resolutions[tier].columns.map((_, column): Call => ({ fn: 'sum', column }));
  for (const { fn, column } of layout.aggregates) {
    if (fn === 'min' || fn === 'max' || fn === 'last') calls[column] = { fn, column };
  }
  const answers = await reader.aggregate(selection, calls, periods);
  const idOf = ({ series, minute }: Answer): string => `${minute} ${series.key}`;
  for (const { column, countColumn } of answers.length > 0 ? layout.aggregates : []) {
    if (countColumn === undefined) continue;
    // A mean of rollups is weighted by their counts.
    const products = await reader.paced(deviceIds.length, () =>
      queries.sumOfProducts(selection, [column, countColumn], periods),
    );
    const sums = new Map(products.map((product) => [idOf(product), numberAt(product.cells, 0)]));
    for (const answer of answers) {
      answer.cells[column] = (sums.get(idOf(answer)) ?? NaN) / numberAt(answer.cells, countColumn);
    }
  }
  return answers;
}

/** The count of each field, and then each function but those of registers. */
function callsOnMinutes({ fields, aggregates }: Layout): Call[] {
  const counts = fields.map((_, column): Call => ({ fn: 'count', column }));
  const functions = aggregates.flatMap(({ fn, field }) =>
    isRegister({ fn }) ? [] : { fn: fn as Call['fn'], column: field },
  );
  return [...counts, ...functions];
}

/** InfluxDB counts values and not points, so the samples are those of the fullest field. */
function cellOfMinutes({ fields, aggregates }: Layout, answers: Row): RowValue[] {
  const cell: RowValue[] = [];
  let next = fields.length;
  for (const aggregate of aggregates) {
    const { field, column, countColumn } = aggregate;
    cell[column] = isRegister(aggregate) ? NaN : answers[next++];
    if (countColumn !== undefined) cell[countColumn] = answers[field] || NaN;
  }
  return [...cell, Math.max(...fields.map((_, field) => numberAt(answers, field)))];
}
