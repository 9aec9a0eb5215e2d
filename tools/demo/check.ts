import { type Rig, sameValue } from '../../test/support';
import { figure } from './chart';
import type { SentTotal } from './meters';

const SHOWN_DIFFERENCES = 10;

const totals = (minutes: number, kilowattHours: number): string =>
  `${figure(minutes)} readings, ${kilowattHours.toFixed(3)} kWh`;

function report(label: string, summary: string, differences: string[]): boolean {
  const verdict = differences.length === 0 ? 'equal' : `${figure(differences.length)} DIFFER`;
  console.log(`  ${label.padEnd(10)} ${summary}: ${verdict}`);
  for (const difference of differences.slice(0, SHOWN_DIFFERENCES))
    console.log(`    ${difference}`);
  return differences.length === 0;
}

/** Prints what is stored against what was sent, meter by meter. True if all is equal. */
export async function check(
  rig: Rig,
  sentTotals: ReadonlyMap<string, SentTotal>,
): Promise<boolean> {
  const sent = [...sentTotals.values()];
  const sumOf = <T>(items: T[], valueOf: (item: T) => unknown): number =>
    items.reduce((sum, item) => sum + Number(valueOf(item)), 0);
  const allSent = totals(
    sumOf(sent, (t) => t.minutes),
    sumOf(sent, (t) => t.wattHours) / 1000,
  );
  console.log(`  ${'Sent'.padEnd(10)} ${allSent}, by ${figure(sentTotals.size)} meters`);

  const verdicts: boolean[] = [];
  const counters = { usage_1m: 'count(usage)', usage_5m: 'sum(samples)' };
  for (const [measurement, counter] of Object.entries(counters)) {
    const rows = await rig.query(
      `SELECT ${counter} AS minutes, sum(usage) AS usage FROM ${measurement} GROUP BY device_id`,
    );
    const stored = new Map(rows.map((row) => [String(row.device_id), row]));
    const differences = [...new Set([...sentTotals.keys(), ...stored.keys()])].flatMap((id) => {
      const { minutes = 0, wattHours = 0 } = sentTotals.get(id) ?? {};
      const [found, usage] = ['minutes', 'usage'].map((key) => Number(stored.get(id)?.[key] ?? 0));
      return found === minutes && sameValue(usage, wattHours / 1000)
        ? []
        : [`${id} sent ${totals(minutes, wattHours / 1000)}, and has ${totals(found, usage)}`];
    });
    const summary = totals(
      sumOf(rows, (r) => r.minutes),
      sumOf(rows, (r) => r.usage),
    );
    verdicts.push(report(measurement, `${summary}, checked meter by meter`, differences));
  }

  const { windows, differences } = await rig.checkRollups();
  const summary = `${figure(windows)} against InfluxDB's own GROUP BY time(5m)`;
  return report('Windows', summary, differences) && verdicts.every(Boolean);
}
