import { field } from '#influx';
import { type Column, isRegister, type Series } from '#readings';
import { samplesOf } from '../scan/rows';
import { payForValues, select, type Selection } from '../scan/select';

/** One series of one tier over a range, as InfluxDB adds it up. */
export interface Sum {
  readonly series: Series;
  /** It has the columns of a rollup. A register has no value at the tier of the minutes. */
  readonly row: number[];
  /** InfluxQL counts fields and not points, so the samples of minutes are only a lower bound. */
  readonly mostSamples: number;
  /** Every rollup under it has its samples, its means' counts and its further functions. */
  readonly counted: boolean;
  /** The names of the sums that some of its rollups have, and others lack. */
  readonly patchy?: readonly string[];
}

/** Has InfluxDB add up each series, so that no points are sent. The result is by series key. */
export async function sumsOf(selection: Selection): Promise<Map<string, Sum>> {
  const sums = await (selection.tier === 0 ? sumsOfMinutes : sumsOfRollups)(selection);
  return new Map(sums.map((sum) => [sum.series.key, sum]));
}

interface Answer {
  readonly series: Series;
  /** For each stored column that was asked for, what its function gave, and from how many values. */
  readonly values: number[];
  readonly counts: number[];
}

async function ask(
  selection: Selection,
  calls: readonly (Column & { fn: string })[],
): Promise<Answer[]> {
  const list = calls.map(({ fn, name }) => `${fn}(${field(name)}),count(${field(name)})`).join(',');
  const types = calls.flatMap((column) => [column, {}]);
  const found = await select(selection, (from) => `SELECT ${list} ${from} GROUP BY *`, types);
  const answers = found.map(({ series, cells }) => ({
    series,
    values: calls.map((_, at) => cells[2 * at]),
    counts: calls.map((_, at) => cells[2 * at + 1] || 0),
  }));
  await payForValues(selection.reader, added(answers.flatMap(({ counts }) => counts)));
  return answers.filter(({ counts }) => added(counts) > 0);
}

const added = (counts: readonly number[]): number => counts.reduce((sum, count) => sum + count, 0);

async function sumsOfMinutes(selection: Selection): Promise<Sum[]> {
  const { fields, aggregates } = selection.reader.layout;
  const calls = aggregates.map((one) => ({
    ...fields[one.field],
    fn: isRegister(one) ? 'sum' : one.fn,
  }));
  return (await ask(selection, calls)).map(({ series, values, counts }) => {
    const row: number[] = [];
    for (const [at, aggregate] of aggregates.entries()) {
      row[aggregate.column] = isRegister(aggregate) ? NaN : values[at];
      if (aggregate.countColumn !== undefined) row[aggregate.countColumn] = counts[at] || NaN;
    }
    row.push(Math.max(...counts));
    return { series, row, mostSamples: added(counts.slice(0, fields.length)), counted: true };
  });
}

async function sumsOfRollups(selection: Selection): Promise<Sum[]> {
  const { reader, tier } = selection;
  const { aggregates, resolutions } = reader.layout;
  const { columns } = resolutions[tier];
  const calls = columns.map((column) => ({ ...column, fn: 'sum' }));
  for (const one of aggregates) if (!isRegister(one)) calls[one.column].fn = one.fn;
  const answers = await ask(selection, calls);

  // A mean of rollups is weighted by their counts, and only a subquery can add up products.
  for (const { name, column, countColumn } of answers.length > 0 ? aggregates : []) {
    if (countColumn === undefined) continue;
    const product = `${field(name)}*${field(columns[countColumn].name)} AS "product"`;
    const found = await select(
      selection,
      (from) => `SELECT sum("product") FROM (SELECT ${product} ${from} GROUP BY *) GROUP BY *`,
    );
    const products = new Map(found.map(({ series, cells }) => [series.key, cells[0]]));
    for (const { series, values } of answers) {
      values[column] = (products.get(series.key) ?? NaN) / values[countColumn];
    }
    await payForValues(reader, 2 * added(answers.map(({ counts }) => counts[column])));
  }

  return answers.map(({ series, values: row, counts }) => {
    const most = Math.max(...counts);
    const isWhole = aggregates.every(({ field: first, column, countColumn = column }) =>
      [column, countColumn].every((at) => counts[at] === counts[first]),
    );
    const patchy = aggregates
      .filter(({ fn, column }) => fn === 'sum' && counts[column] > 0 && counts[column] < most)
      .map(({ name }) => name);
    const counted = isWhole && counts.at(-1) === most;
    return { series, row, mostSamples: samplesOf(row), counted, patchy };
  });
}
