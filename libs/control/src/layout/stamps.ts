// Whether another program stamped its points as Sluice does. It is asked before a take-over.
import {
  formatMinute,
  type Layout,
  numberAt,
  type RollupFunction,
  type Rows,
  Windows,
} from '#readings';
import type { AdminStore, QueryStore } from '#storage';

const SAMPLED_DEVICES = 5;
const SAMPLED_MINUTES = 60;
/** This many of each series' first rollups are compared with their minutes, and as many of its last. */
const SAMPLED_ROLLUPS = 4;
const EVER = { from: -Infinity, to: Infinity };
const NS_PER_MINUTE = 60_000_000_000n;

interface Ports {
  readonly queries: QueryStore;
  readonly admin: AdminStore;
}

async function someDevices(queries: QueryStore, tier: number): Promise<string[]> {
  const ids: string[] = [];
  for await (const id of queries.devices([tier])) if (ids.push(id) === SAMPLED_DEVICES) break;
  return ids;
}

/** The value of `MEASUREMENT_NAMES` that gives a tier, and those above it, new measurements. */
function renamedFrom({ resolutions }: Layout, first: number): string {
  const pairs = resolutions.map(
    ({ name, measurement }, tier) => `${name}=${measurement}${tier >= first ? '_new' : ''}`,
  );
  return `MEASUREMENT_NAMES=${pairs.join()}`;
}

async function offMinuteProblem({ queries, admin }: Ports): Promise<string | undefined> {
  const measurement = admin.measurementOf(0);
  for (const id of await someDevices(queries, 0)) {
    const latest = await queries.ends({ tier: 0, deviceIds: [id], range: EVER }, 'last', 1);
    if (latest.length === 0) continue;
    const from = Math.floor(Math.max(...latest.map(({ minute }) => minute))) - SAMPLED_MINUTES;
    const points = await admin.page(measurement, { deviceIds: [id], from, to: Infinity });
    const off = points.find(({ timeNs }) => timeNs % NS_PER_MINUTE !== 0n);
    if (!off) continue;
    const time = new Date(Number(off.timeNs / 1_000_000n)).toISOString();
    return `${measurement.name} has points that are not stamped on the minute, such as one at ${time}. Sluice would write a reading that is sent again beside the old point, and it would count twice. Set ${renamedFrom(queries.layout, 0)}, and bring the history over with \`sluice export\` under the old names and \`sluice replay\` under the new`;
  }
  return undefined;
}

/** Roughly what any program would store for a window. `before` is the last value before it. */
function rollUp(fn: RollupFunction, values: readonly number[], before = values[0]): number {
  if (values.length === 0) return NaN;
  const sum = values.reduce((a, b) => a + b);
  if (fn === 'sum') return sum;
  if (fn === 'mean') return sum / values.length;
  if (fn === 'min' || fn === 'max') return Math[fn](...values);
  return values[values.length - 1] - (fn === 'last' ? 0 : before);
}

/** Whether a rollup's value is that of the minutes from `from` up to `to`. */
function fits({ fields }: Layout, minutes: Rows, value: number, from: number, to: number): boolean {
  const column = fields.findIndex(({ type }) => !type);
  const valuesIn = (start: number, end: number): number[] =>
    minutes.minutes
      .map((minute, row) =>
        minute >= start && minute < end
          ? numberAt(minutes.values, row * fields.length + column)
          : NaN,
      )
      .filter((one) => !Number.isNaN(one));
  const expected = rollUp(fields[column].fn, valuesIn(from, to), valuesIn(-Infinity, from).at(-1));
  return Math.abs(expected - value) <= 1e-6 * Math.abs(value);
}

async function endStampProblem({ queries }: Ports, tier: number): Promise<string | undefined> {
  const { layout } = queries;
  const column = layout.fields.findIndex(({ type }) => !type);
  if (column < 0) return undefined;
  const windows = new Windows(layout.resolutions[tier].minutes, layout.zone);
  const fitOnlyTheEnd: number[] = [];
  let fitNeither = 0;
  for (const id of await someDevices(queries, tier)) {
    for (const end of ['first', 'last'] as const) {
      const deviceIds = [id];
      const rollups = await queries.ends({ tier, deviceIds, range: EVER }, end, SAMPLED_ROLLUPS);
      // A device's series may cover years between them, so only one of them is compared.
      const sampled = rollups.filter(({ series }) => series.key === rollups[0].series.key);
      for (const { series, minute, cells } of sampled) {
        const [before, after] = [windows.start(minute - 1), windows.end(minute)];
        const range = { from: before - SAMPLED_MINUTES, to: after };
        const runs = await queries.points({ tier: 0, deviceIds, range });
        const minutes = runs.find((run) => run.series.key === series.key);
        if (!minutes) continue;
        const fitsFrom = (from: number, to: number): boolean =>
          fits(layout, minutes, numberAt(cells, column), from, to);
        // A program that stamps a window's end may count that minute in, or leave it out.
        const fitsEnd = fitsFrom(before, minute) || fitsFrom(before + 1, minute + 1);
        const fitsStart = fitsFrom(minute, after);
        if (fitsStart && !fitsEnd) return undefined;
        if (fitsEnd && !fitsStart) fitOnlyTheEnd.push(minute);
        if (!fitsEnd && !fitsStart) fitNeither++;
      }
    }
  }
  if (fitOnlyTheEnd.length <= fitNeither) return undefined;
  return `${layout.resolutions[tier].measurement} has rollups that are stamped with their window's end, such as the one at ${formatMinute(fitOnlyTheEnd[0])}. Sluice stamps a window's start, so it would overwrite one window with the next. Set ${renamedFrom(layout, tier)}, and run \`sluice migrate\`, which builds those rollups from the minutes`;
}

/** Says why Sluice cannot write among the stored points, with the remedy. It samples a few devices. */
export async function stampProblem(ports: Ports): Promise<string | undefined> {
  if (!(await ports.queries.searchesHistory())) return undefined;
  let problem = await offMinuteProblem(ports);
  for (let tier = 1; tier < ports.queries.layout.resolutions.length; tier++)
    problem ??= await endStampProblem(ports, tier);
  return problem;
}
