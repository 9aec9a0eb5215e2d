import { type Field, type Layout, type Run, type Series } from '#readings';
import { registerFields } from '#rollup';
import { endPoints, type Lifetime, lifetimesOf } from '../scan/ends';
import type { Range } from '../scan/range';
import { rowAt, samplesOf } from '../scan/rows';
import { groupedBy, type Selected, type Selection } from '../scan/select';
import { differingTags, readRuns } from '../scan/series';
import type { Event, StepEvent, TwoSeries } from './event';
import { twoSeries } from './two-series';

/** This many points at each end of the range tell channels from copies. */
const POINTS_JUDGED = 30;

/** A series with its lifetime, and some or all of its points. */
export interface Witness extends Lifetime {
  readonly run: Run;
}

/**
 * Finds what a change of tags has done to some devices' totals. Only the devices whose series are
 * not plainly channels are read in full.
 */
export async function tagChangesOf(
  selection: Selection,
  declaredKeys: readonly string[] = [],
): Promise<Event[]> {
  const { reader, tier, range } = selection;
  const registers = registerFields(reader.layout);
  /** A register's first step in the range may begin anywhere in this span. */
  const reach = {
    from: range.from - (registers.length > 0 ? reader.layout.registerGapMinutes : 0),
    to: range.from,
  };
  const byDevice = groupedBy(await lifetimesOf(selection), ({ series }) => series.deviceId);
  const deviceIds = [...byDevice].flatMap(([id, own]) => (own.length > 1 ? id : []));
  const several = { ...selection, deviceIds };
  const ends = [
    ...(await endPoints(several, 'first', POINTS_JUDGED)),
    ...(await endPoints(several, 'last', POINTS_JUDGED)),
  ];
  const endsByKey = groupedBy(ends, ({ series }) => series.key);
  const events: Event[] = [];
  for (const deviceId of deviceIds) {
    const all = (byDevice.get(deviceId) ?? []).map((lifetime) => ({
      ...lifetime,
      run: runOf(lifetime.series, endsByKey.get(lifetime.series.key) ?? []),
    }));
    const changed: [Witness, Witness][] = [];
    for (const [a, b] of nearestPairs(all)) {
      if (isSettled(a, b, range, reach) || isSettled(b, a, range, reach)) continue;
      const isChannel = areChannels(selection, a, b);
      const shared = sharedMinutes(selection, [a.run, b.run], declaredKeys);
      const declared = differingTags(a.series, b.series).every((key) => declaredKeys.includes(key));
      if (isChannel && declared) continue;
      // Reading a whole fleet of channels would only put a number to the same warning.
      if (isChannel && shared && isLong(a.run)) events.push({ ...shared, estimate: 'at least' });
      else changed.push([a, b]);
    }
    if (changed.length === 0) continue;

    const one = { ...selection, deviceIds: [deviceId] };
    const history = await reader.historyAround(range);
    const around = [
      ...(await endPoints(
        { ...one, range: { ...history, to: range.from } },
        'last',
        POINTS_JUDGED,
      )),
      ...(await endPoints(
        { ...one, range: { ...history, from: range.to } },
        'first',
        POINTS_JUDGED,
      )),
    ];
    const runs = await readRuns(reader, tier, [deviceId], range);
    const inRange = ({ series }: Witness): Run => runs.get(series.key) ?? runOf(series, []);
    const earlier = await readRuns(reader, tier, [deviceId], reach);
    const inContext = ({ series }: Witness): Run => {
      const own = [earlier, runs]
        .flatMap((found) => found.get(series.key) ?? [])
        .flatMap((run) =>
          run.minutes.map((minute, row) => ({ series, minute, cells: rowAt(run, row) })),
        );
      return runOf(series, [...around.filter((point) => point.series.key === series.key), ...own]);
    };
    for (const [a, b] of changed) {
      const shared = sharedMinutes(selection, [inRange(a), inRange(b)], declaredKeys);
      if (shared) events.push(shared);
      const apart = differingTags(a.series, b.series);
      const bridges = all.filter(
        (c) =>
          c !== a &&
          c !== b &&
          differingTags(a.series, c.series).every((key) => apart.includes(key)),
      );
      for (const field of registers) {
        const steps = stepsBetween(reader.layout, field, inContext(a), inContext(b), selection);
        const isBridged = ({ previousMinute, minute }: StepEvent): boolean =>
          bridges.some(({ first, last }) => first < minute && last > previousMinute);
        events.push(
          ...steps.filter((step) => (step.kind === 'double-rise' ? !shared : !isBridged(step))),
        );
      }
    }
  }
  return events;
}

/**
 * Whether one series gave way to the other before the range, or will only after it. If the tags
 * changed back within `reach`, the range's first step spans what the other series has booked.
 */
function isSettled(old: Lifetime, next: Lifetime, { from, to }: Range, reach: Range): boolean {
  const endedBefore = next.first < old.last ? old.last < reach.from : next.first < from;
  return endedBefore || Math.min(old.last, next.first) >= to;
}

const isLong = ({ minutes }: Run): boolean => minutes.length >= 2 * POINTS_JUDGED;

export function runOf(series: Series, points: readonly Selected[]): Run {
  const unique = [...new Map(points.map((point) => [point.minute, point])).values()];
  unique.sort((a, b) => a.minute - b.minute);
  return {
    series,
    minutes: unique.map(({ minute }) => minute),
    values: unique.flatMap(({ cells }) => cells),
  };
}

/** Each two series but those that a third lies between, as when both their phase and site differ. */
function nearestPairs(all: readonly Witness[]): [Witness, Witness][] {
  return all.flatMap((a, index) =>
    all.slice(index + 1).flatMap((b): [Witness, Witness][] => {
      const apart = differingTags(a.series, b.series).length;
      const isBetween = ({ series }: Witness): boolean =>
        [a, b].every((end) => differingTags(end.series, series).length < apart);
      return all.some(isBetween) ? [] : [[a, b]];
    }),
  );
}

/**
 * Whether two series measure different things. `TAG_KEYS` cannot tell, as it lists a site as well
 * as a phase. Channels hold different values, and do not take over from one another.
 */
function areChannels({ reader, tier, range }: Selection, a: Witness, b: Witness): boolean {
  const steps = [a, b].flatMap(({ run: { minutes } }) =>
    minutes.slice(1).map((minute, row) => minute - minutes[row]),
  );
  // Channels may come in separate messages, so one may be a reading ahead.
  const slack = steps.sort((x, y) => x - y).at(steps.length >> 1) ?? 0;
  const [startApart, endApart] = (['first', 'last'] as const).map(
    (end) => Math.abs(a[end] - b[end]) > slack,
  );
  const [bothFrom, bothUntil] = [Math.max(a.first, b.first), Math.min(a.last, b.last)];
  if (bothFrom > bothUntil || (startApart && endApart)) return false;
  if ((startApart && bothFrom >= range.from) || (endApart && bothUntil < range.to)) return false;
  const { fields } = reader.layout;
  const registers = tier === 0 ? registerFields(reader.layout) : [];
  return (
    !holdTheSame(fields, a.run, b.run) && !registers.some((field) => isOneDial(field, a.run, b.run))
  );
}

/** A field's values by minute. Zero is left out, since idle channels and failing meters all give it. */
function readingsOf({ minutes, values }: Run, field: number): Map<number, number> {
  const width = values.length / minutes.length;
  const all = minutes.map((minute, row) => [minute, values[row * width + field]] as const);
  return new Map(all.filter(([, value]) => value));
}

/** Whether most of the readings that two series have at the same minutes are equal. */
export function holdTheSame(fields: readonly Field[], a: Run, b: Run): boolean {
  // Channels may well share a voltage or a status, so only usage counts where there is any.
  const usage = [...fields.keys()].filter(
    (at) => !['mean', 'min', 'max', 'last'].includes(fields[at].fn),
  );
  let balance = 0;
  for (const field of usage.length > 0 ? usage : fields.keys()) {
    const theirs = readingsOf(b, field);
    for (const [minute, value] of readingsOf(a, field)) {
      if (theirs.has(minute)) balance += theirs.get(minute) === value ? 1 : -1;
    }
  }
  return balance > 0;
}

/** Whether two series' readings, taken in turn, make one register that never falls. */
function isOneDial(field: number, a: Run, b: Run): boolean {
  const [ours, theirs] = [readingsOf(a, field), readingsOf(b, field)];
  const merged = [...ours, ...theirs].sort(([s], [t]) => s - t);
  const rises = merged.every(([, value], at) => at === 0 || value >= merged[at - 1][1]);
  return rises && ours.size > 0 && theirs.size > 0 && merged.length > 2;
}

function sharedMinutes(
  { reader: { layout }, tier }: Selection,
  runs: [Run, Run],
  declaredKeys: readonly string[],
): TwoSeries | undefined {
  const pair = twoSeries(runs, layout.fields.length, declaredKeys).at(0);
  if (!pair || tier === 0) return pair && { ...pair, doubled: true };
  // Rollups do not say which minutes they hold, and a change of tags falls within some window.
  const [ours, theirs] = runs.map(
    (run) => new Map(run.minutes.map((minute, row) => [minute, samplesOf(rowAt(run, row))])),
  );
  const samplesAt = (minute: number): number[] => [ours.get(minute) ?? 0, theirs.get(minute) ?? 0];
  const [x, y] = samplesAt(pair.minute);
  if (pair.minutes === 1 && x + y <= layout.resolutions[tier].minutes) return undefined;
  const minutes = [...ours.keys()].reduce((sum, minute) => sum + Math.min(...samplesAt(minute)), 0);
  return { ...pair, minutes, estimate: 'about', doubled: true };
}

/**
 * Follows a register through two series. Each books the steps between its own readings, so a step
 * from one to the other is in neither, unless one spans it, and a step that both span is in both.
 */
function stepsBetween(
  layout: Layout,
  field: number,
  a: Run,
  b: Run,
  { tier, range }: Pick<Selection, 'tier' | 'range'>,
): StepEvent[] {
  const sides = [a, b].map((run) => {
    // A rollup holds a rise, which may be zero, and not a reading.
    const readings =
      tier === 0 ? readingsOf(run, field) : new Map(run.minutes.map((at) => [at, NaN]));
    return { series: run.series, readings, minutes: [...readings.keys()], next: 0 };
  });
  const minutes = [...new Set(sides.flatMap((side) => side.minutes))].sort((s, t) => s - t);
  const events: StepEvent[] = [];
  let doubled: StepEvent | undefined;
  for (let at = 1; at < minutes.length; at++) {
    const [previousMinute, minute] = [minutes[at - 1], minutes[at]];
    const holders = sides.filter((side) => {
      while (side.minutes[side.next] < minute) side.next++;
      return side.minutes[side.next] - side.minutes[side.next - 1] <= layout.registerGapMinutes;
    });
    // A series books a step at its own next reading, which may be in the range when the step is not.
    const isBookedInRange = holders.some(
      ({ minutes, next }) => minutes[next] >= range.from && minutes[next] < range.to,
    );
    const overlapsRange = minute >= range.from && previousMinute < range.to - 1;
    if (holders.length === 1 || !(overlapsRange || isBookedInRange)) continue;
    const [left, reached] = [previousMinute, minute].map(
      (time) => sides[sides[0].readings.has(time) ? 0 : 1],
    );
    const amount =
      (reached.readings.get(minute) ?? NaN) - (left.readings.get(previousMinute) ?? NaN);
    const step = { field, previousMinute, minute, amount };
    if (holders.length === 2) {
      const first = doubled ?? { ...step, amount: 0 };
      doubled = {
        ...first,
        kind: 'double-rise',
        series: a.series,
        other: b.series,
        minute,
        amount: first.amount + amount,
      };
    } else if (!left.readings.has(minute) && !reached.readings.has(previousMinute)) {
      events.push({ ...step, kind: 'unheld-step', series: reached.series, other: left.series });
    }
  }
  return [...events, ...(doubled ? [doubled] : [])].filter(({ amount }) => amount !== 0);
}
