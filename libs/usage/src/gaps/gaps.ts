import { field } from '#influx';
import {
  formatMinute,
  type Layout,
  MINUTES_PER_DAY,
  MS_PER_MINUTE,
  type Run,
  type Series,
  Windows,
} from '#readings';
import { batchesOf, finestKept, type Query } from '../scan/query';
import { edgeFrom, overlap, type Range } from '../scan/range';
import { rowAt, samplesOf } from '../scan/rows';
import { groupedBy, payForValues, select, type Selection } from '../scan/select';
import { type Channel, channelsOf } from './channels';
import { intervalsOf, readingsDue } from './intervals';

/** A span in which one of a device's channels lacks `missing` readings. */
export interface Gap {
  /** The channel's series as the gap began. */
  readonly series: Series;
  readonly from: number;
  to: number;
  missing: number;
}

/** Gives the gaps of a batch of devices at a time. It throws if the range has begun to expire. */
export async function* gapsOf(query: Query): AsyncGenerator<Gap[]> {
  const { layout, horizons, range, warn } = query;
  const tier = finestKept(query);
  if (query.tier === undefined && tier > 0) {
    const since = formatMinute(horizons[0], layout.zone);
    warn(
      `Minutes are kept only from ${since}, so gaps are whole ${layout.resolutions[tier].name} windows`,
    );
  }
  if (!query.only && (await query.readers[0].listsOnlyTheRange())) {
    warn(
      'InfluxDB 3 lists no device that is silent throughout the range; name those with --device',
    );
  }
  let foundAny = false;
  for await (const [reader, deviceIds] of batchesOf(query)) {
    foundAny = true;
    yield await findGaps(query, { reader, tier, deviceIds, range });
  }
  if (!foundAny) warn('No device is stored, so none has gaps');
}

/** Finds one channel's gaps, as it is told in order of time what the channel holds. */
class GapFinder {
  readonly gaps: Gap[] = [];
  readonly keys: readonly string[];
  /** The range that was asked for, in whole slots. */
  readonly range: Range;
  /** A gap is made of slots: the reporting intervals, or the tier's windows if they are longer. */
  private readonly slots: Windows;
  private reached: number;

  constructor(
    private readonly layout: Layout,
    tier: number,
    asked: Range,
    readonly channel: Channel,
    private readonly interval: number,
  ) {
    const { minutes } = layout.resolutions[tier];
    const slots = (this.slots = new Windows(Math.max(minutes, interval), layout.zone));
    this.keys = channel.lifetimes.map(({ series }) => series.key);
    this.range = {
      from: minutes > interval ? slots.start(asked.from) : edgeFrom(slots, asked.from),
      // A reading is not missing until its interval has ended.
      to: Math.min(edgeFrom(slots, asked.to), slots.start(Math.floor(Date.now() / MS_PER_MINUTE))),
    };
    this.reached = this.range.from;
  }

  /** Takes in a span that has all its readings or, if `samples` is given, a rollup with that many. */
  cover(span: Range, samples?: number): void {
    const [from, to] = [this.slots.start(span.from), this.slots.end(span.to - 1)];
    if (to <= this.reached || from >= this.range.to) return;
    this.add({ from: this.reached, to: from });
    if (samples !== undefined) this.add({ from, to }, samples);
    this.reached = to;
  }

  finish(): Gap[] {
    this.add({ from: this.reached, to: this.range.to });
    return this.gaps;
  }

  /** A gap that begins where the last one ends is joined to it. */
  private add({ from, to }: Range, samples = 0): void {
    const missing = readingsDue(this.layout, this.interval, { from, to }) - samples;
    if (missing <= 0) return;
    const last = this.gaps.at(-1);
    if (last?.to === from) {
      last.to = to;
      last.missing += missing;
      return;
    }
    const { deviceId, lifetimes } = this.channel;
    const begun = lifetimes.filter(({ first }) => first <= from);
    const current =
      begun.findLast((one) => one.last >= from) ??
      begun.sort((a, b) => a.last - b.last).at(-1) ??
      lifetimes.at(0);
    this.gaps.push({ series: current?.series ?? { deviceId, key: '' }, from, to, missing });
  }
}

/** InfluxDB counts each day's points, so that only the days that are not full are read. */
async function findGaps(query: Query, selection: Selection): Promise<Gap[]> {
  const { reader, tier } = selection;
  const intervalOf = await intervalsOf(query, selection);
  const finders = (await channelsOf(selection)).map((channel) => {
    const interval = intervalOf(channel.lifetimes.at(-1)?.series.key ?? '');
    return new GapFinder(query.layout, tier, query.range, channel, interval);
  });
  const range = {
    from: Math.min(...finders.map((finder) => finder.range.from)),
    to: Math.max(...finders.map((finder) => finder.range.to)),
  };
  for (const [start, counts] of await dailyCounts({ ...selection, range })) {
    const day = overlap({ from: start, to: start + MINUTES_PER_DAY }, range);
    const partial: GapFinder[] = [];
    for (const finder of finders) {
      const count = Math.max(0, ...finder.keys.map((key) => counts.get(key) ?? 0));
      if (tier === 0 && count === day.to - day.from) finder.cover(day);
      else if (count > 0) partial.push(finder);
    }
    if (partial.length === 0) continue;
    const ids = [...new Set(partial.map(({ channel }) => channel.deviceId))];
    const runs = groupedBy(await reader.read(tier, ids, day), ({ series }) => series.key);
    for (const finder of partial) {
      const own = finder.keys.flatMap((key) => runs.get(key) ?? []);
      for (const [minute, samples] of samplesByMinute(own, tier)) {
        finder.cover({ from: minute, to: minute + 1 }, tier === 0 ? undefined : samples);
      }
    }
  }
  return finders.flatMap((finder) => finder.finish());
}

/** For each UTC day with points, in order, the count of each series' fullest field. */
async function dailyCounts(selection: Selection): Promise<[number, Map<string, number>][]> {
  const { fields } = selection.reader.layout;
  const calls = fields.map(({ name }) => `count(${field(name)})`).join(',');
  const byDay = `GROUP BY time(${MINUTES_PER_DAY}m),* fill(none)`;
  const found = await select(selection, (from) => `SELECT ${calls} ${from} ${byDay}`);
  const days = new Map<number, Map<string, number>>();
  let values = 0;
  for (const { series, minute, cells } of found) {
    const count = Math.max(...cells.map((cell) => cell || 0));
    days.set(minute, (days.get(minute) ?? new Map<string, number>()).set(series.key, count));
    values += count * fields.length;
  }
  await payForValues(selection.reader, values);
  return [...days].sort(([a], [b]) => a - b);
}

/** In order of time, the samples that a channel's series have between them at each point. */
function samplesByMinute(runs: readonly Run[], tier: number): [number, number][] {
  const all = new Map<number, number>();
  for (const run of runs) {
    run.minutes.forEach((minute, row) => {
      // Another program's rollup shows that there were readings, but not how many.
      const samples = (tier > 0 && samplesOf(rowAt(run, row))) || 1;
      all.set(minute, samples + (all.get(minute) ?? 0));
    });
  }
  return [...all].sort(([a], [b]) => a - b);
}
