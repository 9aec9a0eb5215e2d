import { type Field, MS_PER_MINUTE, type Run, type Series } from '#readings';
import type { Span, Store } from '#storage';
import type { JournalCache } from '../cache/journal-cache';
import { minutesOfJournal } from '../cache/journal-rows';
import { covers } from '../cache/ranges';
import type { Reader } from '../cache/reader';
import { sortedUnique, type TouchedSeries } from './touched';

/** Minutes that lie closer together than this are read in one span. */
const GAP_MINUTES = 60;
/** This keeps the answer to one span small: a week of slots of a minute each. */
const LONGEST_SPAN_SLOTS = 10_080;

/** Computes minutes from the journal, reading what the cache cannot tell. */
export class MinuteCalculator {
  /** How many series were computed with no read. */
  cacheHits = 0;

  constructor(
    private readonly fields: readonly Field[],
    private readonly cache: JournalCache,
    private readonly reader: Reader,
    private readonly store: Pick<Store, 'nowMs'>,
  ) {}

  /** Gives one run for each job, in any order. */
  async compute(jobs: readonly TouchedSeries[], readAhead: boolean): Promise<Run[]> {
    const runs: Run[] = [];
    for (let left = jobs; left.length > 0;) {
      const spans: Span[] = [];
      const unfinished: TouchedSeries[] = [];
      for (const job of left) {
        const { series } = job;
        const minutes = sortedUnique(job.starts);
        if (this.addUnknown(series, minutes, spans, readAhead)) unfinished.push(job);
        else
          runs.push({
            series,
            ...minutesOfJournal(this.fields, this.cache.of(series.key), minutes),
          });
      }
      if (left === jobs && readAhead) this.cacheHits += runs.length;
      await this.reader.fetchJournal(this.cache, spans);
      left = unfinished;
    }
    return runs;
  }

  /** Reads the slots of runs that are about to be written, while they are most likely empty. */
  async readBeforeWrite(runs: readonly Run[]): Promise<void> {
    const spans: Span[] = [];
    for (const { series, minutes } of runs) this.addUnknown(series, minutes, spans, true);
    await this.reader.fetchJournal(this.cache, spans);
  }

  /** Adds spans for the minutes that must be read, and tells whether there were any. */
  private addUnknown(
    series: Series,
    slots: readonly number[],
    spans: Span[],
    readAhead: boolean,
  ): boolean {
    const { complete } = this.cache.of(series.key);
    if (covers(complete, Math.floor(slots[0]), Math.floor(slots[slots.length - 1]) + 1))
      return false;
    const longest = (LONGEST_SPAN_SLOTS * this.cache.slotSeconds) / 60;
    // A read that comes near the present goes on for ever, so a live meter is read only once.
    const liveFrom = readAhead ? this.store.nowMs() / MS_PER_MINUTE - GAP_MINUTES : Infinity;
    let span: { series: Series; from: number; to: number } | undefined;
    for (const slot of slots) {
      const from = Math.floor(slot);
      if (covers(complete, from, from + 1)) continue;
      const to = from > liveFrom ? Infinity : from + 1;
      if (
        span &&
        from <= span.to + GAP_MINUTES &&
        (from - span.from < longest || span.to === Infinity)
      )
        span.to = to;
      else spans.push((span = { series, from, to }));
    }
    return span !== undefined;
  }
}
