import { field } from '#influx';
import { isRegister, type Series } from '#readings';
import { samplesOf } from '../scan/rows';
import { payForValues, select, type Selection } from '../scan/select';

/** One series of one tier over a range, as InfluxDB adds it up. */
export interface Sum {
  readonly series: Series;
  /** It has the columns of a rollup. A register has no value at the tier of the minutes. */
  readonly row: number[];
  /** InfluxQL counts fields and not points, so the samples of minutes are only a lower bound. */
  readonly mostSamples: number;
  /** Every rollup under it has its samples and its means' counts. */
  readonly counted: boolean;
  /** The summed fields that some of its rollups have, and others lack. */
  readonly patchy?: readonly number[];
}

/** Has InfluxDB add up each series, so that no points are sent. The result is by series key. */
export async function sumsOf(selection: Selection): Promise<Map<string, Sum>> {
  const { reader, tier } = selection;
  const { fields, resolutions } = reader.layout;
  const { columns, minutes } = resolutions[tier];
  const names = columns.map(({ name }) => field(name));
  const calls = names.flatMap((name, column) => {
    const own = fields.at(column);
    return [`${!own || isRegister(own) ? 'sum' : own.fn}(${name})`, `count(${name})`];
  });
  const found = await select(selection, (from) => `SELECT ${calls.join(',')} ${from} GROUP BY *`);
  const means = fields.flatMap(({ fn }, index) => (fn === 'mean' ? [index] : []));
  const sums = new Map<string, Sum>();
  let values = 0;
  for (const { series, cells } of found) {
    const row = columns.map((_, column) => cells[2 * column]);
    const counts = columns.map((_, column) => cells[2 * column + 1] || 0);
    const [most, all] = [Math.max(...counts), counts.reduce((sum, count) => sum + count)];
    values += all;
    if (most === 0) continue;
    if (tier === 0) {
      const totals = row.map((value, index) => (isRegister(fields[index]) ? NaN : value));
      const whole = [...totals, ...means.map((index) => counts[index] || NaN), most];
      sums.set(series.key, { series, row: whole, mostSamples: all, counted: true });
    } else {
      const weighted = means.every((index, nth) => counts[index] === counts[fields.length + nth]);
      const counted = weighted && counts.at(-1) === most;
      const patchy = [...fields.keys()].filter(
        (index) => fields[index].fn === 'sum' && counts[index] > 0 && counts[index] < most,
      );
      sums.set(series.key, { series, row, mostSamples: samplesOf(row), counted, patchy });
    }
  }
  // A mean of rollups is weighted by their counts, and only a subquery can add up products.
  for (const [nth, index] of tier > 0 && sums.size > 0 ? means.entries() : []) {
    await payForValues(reader, values);
    const countColumn = fields.length + nth;
    const product = `${names[index]}*${names[countColumn]} AS "product"`;
    const answer = await select(
      selection,
      (from) => `SELECT sum("product") FROM (SELECT ${product} ${from} GROUP BY *) GROUP BY *`,
    );
    const products = new Map(answer.map(({ series, cells }) => [series.key, cells[0]]));
    values = 0;
    for (const [key, { row }] of sums) {
      row[index] = (products.get(key) ?? NaN) / row[countColumn];
      values += (2 * samplesOf(row)) / minutes;
    }
  }
  await payForValues(reader, values);
  return sums;
}
