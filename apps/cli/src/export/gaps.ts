import type { StoredRun } from '#influx';
import { formatMinute, MINUTES_PER_DAY, MS_PER_MINUTE, Windows } from '#readings';
import type { Range } from '../walk/range';
import { batchSizeFor, edgeFrom, type Job, type Listing } from './job';
import { MINUTES_PER_SUM, type Source } from './source';
import type { Cell } from './table';

interface Gap {
  readonly from: number;
  to: number;
  missing: number;
}

/** How many readings are due in a range: one for each interval of the local clock that starts in it. */
export function readingsDue({ intervalMinutes, layout }: Job, { from, to }: Range): number {
  if (intervalMinutes === 1) return to - from;
  const intervals = new Windows(intervalMinutes, layout.zone);
  let due = 0;
  for (let at = edgeFrom(intervals, from); at < to; at = intervals.end(at)) due++;
  return due;
}

/** One device's gaps, found from the spans that it does have, given in order of time. */
class GapTrail {
  readonly gaps: Gap[] = [];
  private reached: number;

  constructor(
    private readonly job: Job,
    private readonly range: Range,
  ) {
    this.reached = range.from;
  }

  /** `missing` readings of the span are not there, and nothing tells which. */
  pass(from: number, to: number, missing = 0): void {
    if (to <= this.reached) return;
    const hole = { from: this.reached, to: Math.min(from, this.range.to) };
    if (hole.from < hole.to) this.add(hole, readingsDue(this.job, hole));
    if (missing > 0) this.add({ from, to }, missing);
    this.reached = to;
  }

  private add({ from, to }: Range, missing: number): void {
    const last = this.gaps.at(-1);
    if (last?.to !== from) return void this.gaps.push({ from, to, missing });
    last.to = to;
    last.missing += missing;
  }
}

/** Each device's missing spans. A reading in any of its series counts for the device. */
export class Gaps implements Listing {
  readonly header = ['device', 'from', 'to', 'missing_samples'];
  readonly batchSize: number;
  private readonly tier: number;
  /** A gap is made of these: the reporting intervals, or the tier's windows if they are longer. */
  private readonly slots: Windows;
  private readonly range: Range;

  constructor(private readonly job: Job) {
    const { layout, range, horizons, intervalMinutes, warn } = job;
    this.tier =
      job.tier ??
      Math.max(
        0,
        horizons.findIndex((horizon) => horizon <= range.from),
      );
    const { name, minutes, measurement } = layout.resolutions[this.tier];
    const time = (minute: number): string => formatMinute(minute, layout.zone);
    if (range.from < horizons[this.tier]) {
      throw new Error(
        `${measurement} is kept only from ${time(horizons[this.tier])}, so before then a missing reading cannot be told from an expired one. Give a later --from`,
      );
    }
    if (job.tier === undefined && this.tier > 0) {
      warn(`Minutes are kept only from ${time(horizons[0])}, so gaps are whole ${name} windows`);
    }
    this.batchSize = batchSizeFor(range, MINUTES_PER_SUM);
    this.slots = new Windows(Math.max(minutes, intervalMinutes), layout.zone);
    // A reading is not missing until its interval has ended.
    const present = this.slots.start(Math.floor(Date.now() / MS_PER_MINUTE));
    this.range = {
      from:
        minutes > intervalMinutes ? this.slots.start(range.from) : edgeFrom(this.slots, range.from),
      to: Math.min(edgeFrom(this.slots, range.to), present),
    };
  }

  /** InfluxDB counts each day's points, so that only the days that are not full are read. */
  async *rows(source: Source, deviceIds: readonly string[]): AsyncGenerator<Cell[]> {
    const { job, tier, range, slots } = this;
    const trails = new Map(deviceIds.map((id) => [id, new GapTrail(job, range)]));
    const days = new Map<number, Map<string, number>>();
    for (const { series, day, count } of await source.dailyCounts(tier, deviceIds, range)) {
      const counts = days.get(day) ?? new Map<string, number>();
      counts.set(series.deviceId, Math.max(count, counts.get(series.deviceId) ?? 0));
      days.set(day, counts);
    }
    for (const [day, counts] of [...days].sort(([a], [b]) => a - b)) {
      const from = Math.max(day, range.from);
      const to = Math.min(day + MINUTES_PER_DAY, range.to);
      const partial: string[] = [];
      for (const [id, count] of counts) {
        if (tier > 0 || count !== to - from) partial.push(id);
        else trails.get(id)?.pass(slots.start(from), slots.end(to - 1));
      }
      const runs = partial.length > 0 ? await source.walker.read(tier, partial, { from, to }) : [];
      for (const id of partial) {
        const own = runs.filter(({ series }) => series.deviceId === id);
        for (const [minute, samples] of this.samplesByMinute(own)) {
          const slot = { from: slots.start(minute), to: slots.end(minute) };
          const missing = samples === Infinity ? 0 : readingsDue(job, slot) - samples;
          trails.get(id)?.pass(slot.from, slot.to, missing);
        }
      }
    }
    const time = (minute: number): Cell => ({ iso: formatMinute(minute, job.layout.zone) });
    for (const [id, trail] of trails) {
      trail.pass(range.to, Infinity);
      for (const { from, to, missing } of trail.gaps) yield [id, time(from), time(to), missing];
    }
  }

  end(): undefined {
    return undefined;
  }

  /** In order of time, the samples of a device's fullest series. Infinity fills any slot. */
  private samplesByMinute(runs: readonly StoredRun[]): [number, number][] {
    const width = this.job.layout.resolutions[this.tier].columns.length;
    const most = new Map<number, number>();
    for (const { minutes, values } of runs) {
      minutes.forEach((minute, row) => {
        // Another program's rollup shows that there were readings, but not how many.
        const samples = this.tier === 0 ? Infinity : values[(row + 1) * width - 1] || 1;
        most.set(minute, Math.max(samples, most.get(minute) ?? 0));
      });
    }
    return [...most].sort(([a], [b]) => a - b);
  }
}
