import { SluiceError } from '#common';
import { field } from '#influx';
import { formatMinute, MINUTES_PER_DAY, MS_PER_MINUTE, type Run, Windows } from '#readings';
import { batchesOf, type Query } from '../scan/query';
import { edgeFrom, overlap, type Range } from '../scan/range';
import { rowAt, samplesOf } from '../scan/rows';
import { payForValues, select, type Selection } from '../scan/select';

/** A span in which a device lacks `missing` readings. A reading in any of its series counts. */
export interface Gap {
  readonly deviceId: string;
  readonly from: number;
  to: number;
  missing: number;
}

/** How many readings are due in a range: one for each interval of the local clock that starts in it. */
export function readingsDue({ intervalMinutes, layout }: Query, { from, to }: Range): number {
  if (intervalMinutes === 1) return to - from;
  const intervals = new Windows(intervalMinutes, layout.zone);
  let due = 0;
  for (let at = edgeFrom(intervals, from); at < to; at = intervals.end(at)) due++;
  return due;
}

/** Gives the gaps of a batch of devices at a time. It throws if the range has begun to expire. */
export async function* gapsOf(query: Query): AsyncGenerator<Gap[]> {
  const { layout, horizons, intervalMinutes, range: asked, warn } = query;
  const finestKept = horizons.findIndex((horizon) => horizon <= asked.from);
  const tier = query.tier ?? Math.max(0, finestKept);
  const { name, minutes, measurement } = layout.resolutions[tier];
  const time = (minute: number): string => formatMinute(minute, layout.zone);
  if (asked.from < horizons[tier]) {
    const problem = `${measurement} is kept only from ${time(horizons[tier])}, so before then a missing reading cannot be told from an expired one. Give a later --from`;
    throw new SluiceError('bad-input', problem);
  }
  if (query.tier === undefined && tier > 0) {
    warn(`Minutes are kept only from ${time(horizons[0])}, so gaps are whole ${name} windows`);
  }
  // A gap is made of slots: the reporting intervals, or the tier's windows if they are longer.
  const slots = new Windows(Math.max(minutes, intervalMinutes), layout.zone);
  const range = {
    from: minutes > intervalMinutes ? slots.start(asked.from) : edgeFrom(slots, asked.from),
    // A reading is not missing until its interval has ended.
    to: Math.min(edgeFrom(slots, asked.to), slots.start(Math.floor(Date.now() / MS_PER_MINUTE))),
  };
  const [first] = query.readers;
  if (!query.only && (await first.paced(0, () => first.store.identify())).flavour === '3') {
    warn(
      'InfluxDB 3 lists no device that is silent throughout the range; name those with --device',
    );
  }
  let foundAny = false;
  for await (const [reader, deviceIds] of batchesOf(query)) {
    foundAny = true;
    yield await findGaps(query, slots, { reader, tier, deviceIds, range });
  }
  if (!foundAny) warn('No device is stored, so none has gaps');
}

/** InfluxDB counts each day's points, so that only the days that are not full are read. */
async function findGaps(query: Query, slots: Windows, selection: Selection): Promise<Gap[]> {
  const { reader, tier, deviceIds, range } = selection;
  const devices = new Map(deviceIds.map((id) => [id, { gaps: [] as Gap[], reached: range.from }]));
  // Takes in, in order of time, a span that a device has but for `missing` of its readings.
  const cover = (deviceId: string, from: number, to: number, missing = 0): void => {
    const device = devices.get(deviceId);
    if (!device || to <= device.reached) return;
    const hole = { deviceId, from: device.reached, to: Math.min(from, range.to) };
    if (hole.from < hole.to) append(device.gaps, { ...hole, missing: readingsDue(query, hole) });
    if (missing > 0) append(device.gaps, { deviceId, from, to, missing });
    device.reached = to;
  };
  for (const [start, counts] of await dailyCounts(selection)) {
    const day = overlap({ from: start, to: start + MINUTES_PER_DAY }, range);
    const partial: string[] = [];
    for (const [id, count] of counts) {
      if (tier > 0 || count !== day.to - day.from) partial.push(id);
      else cover(id, slots.start(day.from), slots.end(day.to - 1));
    }
    const runs = partial.length > 0 ? await reader.read(tier, partial, day) : [];
    for (const id of partial) {
      const own = runs.filter(({ series }) => series.deviceId === id);
      for (const [minute, samples] of samplesByMinute(own, tier)) {
        const slot = { from: slots.start(minute), to: slots.end(minute) };
        cover(id, slot.from, slot.to, tier === 0 ? 0 : readingsDue(query, slot) - samples);
      }
    }
  }
  for (const id of deviceIds) cover(id, range.to, Infinity);
  return [...devices.values()].flatMap(({ gaps }) => gaps);
}

/** A gap that begins where the last one ends is joined to it. */
function append(gaps: Gap[], gap: Gap): void {
  const last = gaps.at(-1);
  if (last?.to !== gap.from) return void gaps.push(gap);
  last.to = gap.to;
  last.missing += gap.missing;
}

/** For each UTC day with points, in order, the count of each device's fullest series and field. */
async function dailyCounts(selection: Selection): Promise<[number, Map<string, number>][]> {
  const { fields } = selection.reader.layout;
  const calls = fields.map(({ name }) => `count(${field(name)})`).join(',');
  const byDay = `GROUP BY time(${MINUTES_PER_DAY}m),* fill(none)`;
  const found = await select(selection, (from) => `SELECT ${calls} ${from} ${byDay}`);
  const days = new Map<number, Map<string, number>>();
  let values = 0;
  for (const { series, minute, cells } of found) {
    const count = Math.max(...cells.map((cell) => cell || 0));
    const counts = days.get(minute) ?? new Map<string, number>();
    counts.set(series.deviceId, Math.max(count, counts.get(series.deviceId) ?? 0));
    days.set(minute, counts);
    values += count * fields.length;
  }
  await payForValues(selection.reader, values);
  return [...days].sort(([a], [b]) => a - b);
}

/** In order of time, the samples that a device's fullest series has at each point. */
function samplesByMinute(runs: readonly Run[], tier: number): [number, number][] {
  const most = new Map<number, number>();
  for (const run of runs) {
    run.minutes.forEach((minute, row) => {
      // Another program's rollup shows that there were readings, but not how many.
      const samples = (tier > 0 && samplesOf(rowAt(run, row))) || 1;
      most.set(minute, Math.max(samples, most.get(minute) ?? 0));
    });
  }
  return [...most].sort(([a], [b]) => a - b);
}
