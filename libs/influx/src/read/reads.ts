import {
  type Column,
  readsZero,
  resolutionOf,
  type Rows,
  seriesKey,
  tagsOf,
  toRowValue,
  type Tier,
} from '#readings';
import type { Span, StoredRun } from '#storage';
import { DEVICES_PER_STATEMENT, field, fromDevices, fromSeries, inGroupsOf } from './influxql';
import type { InfluxNode } from '../node';
import type { ResultSeries } from '../http/results';

/** The series of one statement, by key. Each row has a time, and then a value for each column. */
function runsOf(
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
  const results = await node.client.query(
    node.targetOf(tier),
    statements.map(
      ({ tagSets, from, to }) =>
        `SELECT ${columns} ${fromSeries(node, tier, tagSets, from, to)}${condition} GROUP BY *${ending}`,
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
  end: 'first' | 'last',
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
    tier > 0 || readsZero(layout.fields[index]) ? '' : ` AND ${name}!=0`,
    `${end === 'last' ? ' ORDER BY time DESC' : ''} LIMIT ${count}`,
  );
  return found.map((rows) => ({ minutes: rows?.minutes ?? [], values: rows?.values ?? [] }));
}

export async function selectDevices(
  node: InfluxNode,
  tier: Tier,
  deviceIds: readonly string[],
  from: number,
  to: number,
): Promise<ResultSeries[]> {
  const statements = inGroupsOf(DEVICES_PER_STATEMENT, [...new Set(deviceIds)]).map(
    (ids) => `SELECT ${columnsOf(node, tier)} ${fromDevices(node, tier, ids, from, to)} GROUP BY *`,
  );
  const exactTimes = tier === 'journal';
  return (await node.client.query(node.targetOf(tier), statements, { exactTimes })).flat();
}

/** Every series of some devices, from one epoch minute up to another, in order of series key. */
export async function readDevices(
  node: InfluxNode,
  tier: Tier,
  deviceIds: readonly string[],
  from: number,
  to: number,
): Promise<StoredRun[]> {
  const { layout } = node;
  const result = await selectDevices(node, tier, deviceIds, from, to);
  const runs = runsOf(result, layout.deviceTag, resolutionOf(layout, tier).columns);
  return [...runs.values()].sort((a, b) => (a.series.key < b.series.key ? -1 : 1));
}
