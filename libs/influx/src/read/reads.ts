import {
  type Column,
  type Field,
  readsZero,
  resolutionOf,
  type Rows,
  seriesKey,
  tagsOf,
  type Tier,
  toRowValue,
} from '#readings';
import type { End, Span, StoredRun } from '#storage';
import { conditionOf, DEVICES_PER_STATEMENT, field, limitTo, qualified } from '../http/influxql';
import { type InfluxNode, measurementOf } from '../http/node';
import type { ResultSeries } from '../http/results';

/** The series of one statement, by key. Each row has a time, and then a value for each column. */
export function runsOf(
  result: readonly ResultSeries[],
  deviceTag: string,
  columns: readonly Column[],
): Map<string, StoredRun> {
  const width = columns.length;
  const runs = new Map<string, StoredRun>();
  for (const { tags = {}, values: rows = [] } of result) {
    const key = seriesKey(tags);
    let run = runs.get(key);
    if (!run) {
      run = { series: { deviceId: tags[deviceTag], key }, minutes: [], values: [], crowded: [] };
      runs.set(key, run);
    }
    const { minutes, values, crowded } = run;
    for (const row of rows) {
      const minute = Math.floor((row[0] as number) / 60);
      if (minute !== minutes.at(-1)) {
        minutes.push(minute);
        for (let column = 1; column <= width; column++) {
          values.push(toRowValue(columns[column - 1], row[column]));
        }
        continue;
      }
      // The earliest point stands for its minute, since that is the one a correction rewrites.
      if (minute !== crowded.at(-1)) crowded.push(minute);
      for (let column = 1, at = values.length - width; column <= width; column++, at++) {
        if (Number.isNaN(values[at])) values[at] = toRowValue(columns[column - 1], row[column]);
      }
    }
  }
  return runs;
}

export const columnsOf = ({ layout }: InfluxNode, tier: Tier): string =>
  resolutionOf(layout, tier)
    .columns.map(({ name }) => field(name))
    .join(',');

/** The further condition that leaves out a register's zeros, where those are no readings. */
export const onlyReadingsOf = (register: Field): string =>
  readsZero(register) ? '' : ` AND ${field(register.name)}!=0`;

/** Makes one request, in which spans with the same bounds and tag keys share statements. */
export async function selectSpans<R>(
  node: InfluxNode,
  tier: Tier,
  spans: readonly Span[],
  parse: (result: readonly ResultSeries[]) => Map<string, R>,
  columns: string,
  condition = '',
  ending = '',
): Promise<(R | undefined)[]> {
  const statements: { tagSets: Record<string, string>[]; from: number; to: number }[] = [];
  const latestOfKind = new Map<string, number>();
  const statementOfSpan = spans.map(({ series, from, to }) => {
    const tags = tagsOf(series.key);
    const kind = JSON.stringify([String(from), String(to), Object.keys(tags)]);
    let index = latestOfKind.get(kind);
    if (index === undefined || statements[index].tagSets.length === DEVICES_PER_STATEMENT) {
      index = statements.push({ tagSets: [], from, to }) - 1;
      latestOfKind.set(kind, index);
    }
    statements[index].tagSets.push(tags);
    return index;
  });
  const { client, target, name, deviceTag } = measurementOf(node, tier);
  const results = await client.query(
    target,
    statements.map(
      ({ tagSets, from, to }) =>
        `SELECT ${columns} FROM ${qualified(target, name)} WHERE ${conditionOf(deviceTag, tagSets, from, to)}${condition} GROUP BY *${ending}`,
    ),
    { exactTimes: tier === 'journal' },
  );
  const runs = results.map(parse);
  return spans.map(({ series }, index) => runs[statementOfSpan[index]].get(series.key));
}

export async function readSpans(
  node: InfluxNode,
  tier: Tier,
  spans: readonly Span[],
): Promise<Rows[]> {
  const columns = columnsOf(node, tier);
  const found = await selectSpans(
    node,
    tier,
    spans,
    (result) => runsOf(result, node.layout.deviceTag, resolutionOf(node.layout, tier).columns),
    columns,
  );
  // The cache changes and keeps these arrays, so each span gets copies with no spare room.
  return found.map((rows) => ({
    minutes: rows?.minutes.slice() ?? [],
    values: rows?.values.slice() ?? [],
  }));
}

export async function readEnds(
  node: InfluxNode,
  tier: number,
  index: number,
  end: End,
  count: number,
  spans: readonly Span[],
): Promise<Rows[]> {
  const { layout } = node;
  const column = layout.resolutions[tier].columns[index];
  const name = field(column.name);
  const ascending = (series: ResultSeries): ResultSeries =>
    end === 'last' ? { ...series, values: series.values?.toReversed() } : series;
  const found = await selectSpans(
    node,
    tier,
    spans,
    (result) => runsOf(result.map(ascending), layout.deviceTag, [column]),
    name,
    tier > 0 ? '' : onlyReadingsOf(layout.fields[index]),
    limitTo(end, count),
  );
  return found.map((rows) => ({ minutes: rows?.minutes ?? [], values: rows?.values ?? [] }));
}
