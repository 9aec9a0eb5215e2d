import {
  type JournalPoints,
  type Layout,
  noJournalPoints,
  NS_PER_SECOND,
  type Series,
  seriesKey,
  toRowValue,
} from '#readings';
import type { JournalVersions, Span } from '#storage';
import type { InfluxNode } from '../http/node';
import { columnsOf, selectSpans } from './reads';
import type { ResultSeries } from '../http/results';

/** The series of one statement, by key. Times come as text, since nanoseconds overflow a number. */
export function versionsOf(
  result: readonly ResultSeries[],
  layout: Layout,
): Map<string, JournalVersions> {
  const runs = new Map<string, JournalVersions>();
  for (const { tags = {}, values: rows = [] } of result) {
    const series: Series = { deviceId: tags[layout.deviceTag], key: seriesKey(tags) };
    const run = runs.get(series.key) ?? { series, ...noJournalPoints() };
    runs.set(series.key, run);
    for (const [time, ...cells] of rows) {
      // A time looks like 2026-07-01T00:00:59.000216Z, with no zeros at the end of its fraction.
      const seconds = Date.parse(`${String(time).slice(0, 19)}Z`) / 1000;
      const nanoseconds = Number(String(time).slice(20, -1).padEnd(9, '0'));
      run.minutes.push(Math.floor(seconds / 60));
      run.nanoseconds.push((seconds % 60) * NS_PER_SECOND + nanoseconds);
      layout.fields.forEach((field, at) => run.values.push(toRowValue(field, cells[at])));
    }
  }
  return runs;
}

export async function readJournalSpans(
  node: InfluxNode,
  spans: readonly Span[],
): Promise<JournalPoints[]> {
  const columns = columnsOf(node, 'journal');
  const found = await selectSpans(
    node,
    'journal',
    spans,
    (result) => versionsOf(result, node.layout),
    columns,
  );
  return found.map((run) => run ?? noJournalPoints());
}
