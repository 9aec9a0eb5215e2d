import { type Layout, lowerBound, type Series } from '#readings';
import {
  bookRegisters,
  contextOf,
  type MeterEvent,
  type MeterEventKind,
  registerFields,
} from '#rollup';
import { endPoints } from '../scan/ends';
import type { Query } from '../scan/query';
import type { Range } from '../scan/range';
import { endReadings } from '../scan/registers';
import { type Batch, devicesOf, groupedBy } from '../scan/select';
import { findPrevious, readRuns } from '../scan/series';
import { carriedInOf } from './carried-in';
import type { Event, StepEvent, StepKind } from './event';
import { expiredEventsOf } from './expired';
import { isSameRise, lastReadings, type Screened } from './screen';
import { tagChangesOf } from './tag-changes';
import { unsetClocksOf } from './unset-clock';

const KINDS: Readonly<Record<MeterEventKind, StepKind>> = {
  'passed-over': 'passed-over',
  gap: 'unbooked-rise',
  'above-max': 'above-max',
  fall: 'fall',
  reset: 'reset',
  wrap: 'wrap',
  surge: 'surge',
  counter: 'counter-rule',
};

export interface Found {
  readonly events: Event[];
  /** By series key and then by field, what the minutes book, for the series that were read in full. */
  readonly booked: Map<string, number[]>;
}

/** The finest tier that keeps all of a range, or else the coarsest. */
export function keptTier(horizons: readonly number[], { from }: Range): number {
  const tier = horizons.findIndex((horizon) => horizon <= from);
  return tier >= 0 ? tier : horizons.length - 1;
}

/** Finds everything that puts a batch's totals in doubt. `verify` lists it, and `export` warns of it. */
export async function eventsOf(
  batch: Batch,
  { horizons, declaredTags }: Pick<Query, 'horizons' | 'declaredTags'>,
  screened: Screened,
): Promise<Found> {
  const { reader, range } = batch;
  const found: Found = { events: await unsetClocksOf(batch), booked: new Map() };
  const add = (events: readonly Event[]): void =>
    events.forEach((event) => found.events.push(event));
  const tier = keptTier(horizons, range);
  const gap = reader.layout.registerGapMinutes;
  const registers = registerFields(reader.layout);
  const kept = { ...batch, range: { ...range, from: Math.max(range.from, horizons[0]) } };
  if (registers.length > 0 && kept.range.from < range.to) {
    // A glitch at the range's edge may have its fall, and so its only hint, on the other side.
    const near = { from: kept.range.from - gap, to: range.to + gap };
    const hints = { ...batch, range: near, tier: 'hints' as const, isLookup: true };
    const hinted = await endPoints(hints, 'first');
    const keys = new Set([...screened.suspects, ...hinted.map(({ series }) => series.key)]);
    for (const series of [...keys].flatMap((key) => screened.series.get(key) ?? [])) {
      const { events, booked } = await bookSeries(kept, series);
      add(events);
      // A rollup may hold a step from a reading that has expired since.
      if (range.from - gap >= horizons[0]) found.booked.set(series.key, booked);
    }
    for (const field of registers) add(await eventsAtTheEnd(kept, field, screened));
  }
  if (tier > 0) add(await expiredEventsOf({ ...batch, tier }, horizons[0]));

  // A series that ended just before the range may hold a rise that one in the range spans.
  const before = { ...batch, range: { from: range.from - gap, to: range.from } };
  const retagged = new Set<string>();
  for (const field of registers) {
    const previous = screened.previous[field] ?? (await endReadings(before, field, 'last'));
    add(await carriedInOf(batch, field, previous.values()));
    for (const [key, { series }] of previous) {
      if (!screened.series.has(key)) retagged.add(series.deviceId);
    }
  }
  const byDevice = groupedBy(screened.series.values(), ({ deviceId }) => deviceId);
  const deviceIds = [...byDevice].flatMap(([id, own]) =>
    own.length > 1 || screened.starting.has(own[0].key) || retagged.has(id) ? id : [],
  );
  add(await tagChangesOf({ reader, tier, deviceIds, range }, declaredTags));
  return found;
}

/** Books one series as the worker does, from all the minutes that can bear on the range. */
async function bookSeries(
  { reader, range }: Batch,
  series: Series,
): Promise<{ events: StepEvent[]; booked: number[] }> {
  const { layout } = reader;
  const context = contextOf(layout, range);
  const run = (await readRuns(reader, 0, [series.deviceId], context)).get(series.key);
  if (!run) return { events: [], booked: [] };
  const stored = { series, tiers: [{ ...run, crowded: [] }], before: [] };
  const earlier = { from: (await reader.historyAround(context)).from, to: context.from };
  await findPrevious(reader, { ...context, series: [stored] }, { range: earlier });
  const { events, steps } = bookRegisters(layout, run, range, stored.before);
  const [from, to] = [range.from, range.to].map((minute) => lowerBound(run.minutes, minute));
  const booked = steps.map((own = []) =>
    Array.from(own)
      .slice(from, to)
      .reduce((sum, step) => sum + step, 0),
  );
  return {
    events: joinCounterEvents(layout, events).map((event) => stepEventOf(series, event)),
    booked,
  };
}

/**
 * One glitch makes `counter` differ at several readings, and only their sum moves the total. Where
 * that is nothing, as with jitter, the total is right.
 */
function joinCounterEvents(
  { registerGapMinutes }: Layout,
  events: readonly MeterEvent[],
): MeterEvent[] {
  const all: MeterEvent[] = [];
  const open = new Map<number, number>();
  for (const event of events) {
    const at = event.kind === 'counter' ? open.get(event.field) : undefined;
    if (at !== undefined && event.minute - all[at].minute <= registerGapMinutes) {
      all[at] = {
        ...all[at],
        amount: all[at].amount + event.amount,
        value: Math.max(all[at].value, event.value),
      };
    } else {
      if (event.kind === 'counter') open.set(event.field, all.length);
      all.push(event);
    }
  }
  return all.filter(
    ({ kind, amount, value }) => kind !== 'counter' || !isSameRise(amount, 0, value),
  );
}

function stepEventOf(series: Series, event: MeterEvent): StepEvent {
  const { kind, field, minute, previousMinute, previousValue, value, amount, readings } = event;
  const common = { kind: KINDS[kind], series, field, minute, previousMinute };
  if (kind === 'passed-over') return { ...common, amount: amount - previousValue, readings };
  return { ...common, amount: kind === 'fall' ? value - previousValue : amount };
}

/**
 * Finds the use that is lost after each series' last reading in the range. A step is booked at its
 * later reading, so nothing in the range itself shows that.
 */
async function eventsAtTheEnd(
  batch: Batch,
  field: number,
  screened: Screened,
): Promise<StepEvent[]> {
  const { reader, deviceIds, range } = batch;
  const { registerGapMinutes } = reader.layout;
  const known = screened.lasts[field] ?? new Map<string, never>();
  const wanted = [...screened.series.values()].map((series) => ({ series }));
  const unknown = wanted.filter(({ series }) => !known.has(series.key));
  const [heard, lacking] = [[...known.values()], unknown].map((some) => new Set(devicesOf(some)));
  const ids = deviceIds.filter((id) => lacking.has(id) || !heard.has(id));
  const lasts = new Map([
    ...(await lastReadings({ ...batch, deviceIds: ids }, field, unknown)),
    ...known,
  ]);
  const early = [...lasts.values()].filter(({ minute }) => minute < range.to - 1);

  const after = { from: range.to, to: (await reader.historyAround(range)).to };
  const nexts = await endReadings(
    { reader, deviceIds: devicesOf(early), range: after },
    field,
    'first',
  );
  const ended = early.filter(({ series }) => !nexts.has(series.key));
  const points = await endPoints({ ...batch, tier: 0, deviceIds: devicesOf(ended) }, 'last');
  const lastPoints = new Map(points.map((point) => [point.series.key, point]));
  return early.flatMap(({ series, minute: previousMinute, cells: [value] }): StepEvent[] => {
    const step = { series, field, previousMinute };
    const [next, point] = [nexts.get(series.key), lastPoints.get(series.key)];
    if (next) {
      const amount = next.cells[0] - value;
      const isLost = amount !== 0 && next.minute - previousMinute > registerGapMinutes;
      return isLost ? [{ ...step, kind: 'unbooked-rise', minute: next.minute, amount }] : [];
    }
    // A register may be sent less often than the other fields, so its mere absence must last.
    const slack = point?.cells[field] === 0 ? 0 : registerGapMinutes;
    if (!point || point.minute <= previousMinute + slack) return [];
    return [{ ...step, kind: 'only-zeros', minute: point.minute, amount: NaN }];
  });
}
