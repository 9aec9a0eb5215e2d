import { minutesOfJournal, MS_PER_MINUTE, type Run, type Series } from '#readings';
import type { Span, Store } from '#storage';
import type { JournalCache } from '../cache/journal-cache';
import { covers } from '../cache/ranges';
import type { Reader } from '../cache/reader';
import { sortedUnique, type TouchedSeries } from './touched';

/** Minutes that lie closer together than this are read in one span. */
const GAP_MINUTES = 60;
/** This keeps the answer to one span small, even from a meter that sends a reading a second. */
const LONGEST_SPAN_MINUTES = 1440;

/** Computes minutes from the journal, reading what the cache cannot tell. */
export class MinuteCalculator {
  /** How many series were computed with no read. */
  cacheHits = 0;

  constructor(
    private readonly cache: JournalCache,
    private readonly reader: Reader,
    private readonly store: Pick<Store, 'nowMs'>,
  ) {}

  /** Gives one run for each task, in any order. */
  async compute(tasks: readonly TouchedSeries[], readAhead: boolean): Promise<Run[]> {
    const { cache } = this;
    const runs: Run[] = [];
    for (let left = tasks; left.length > 0;) {
      const spans: Span[] = [];
      const unfinished: TouchedSeries[] = [];
      for (const task of left) {
        const { series } = task;
        const wanted = sortedUnique(task.starts);
        const known = cache.of(series.key);
        if (this.addUnknown(series, known.complete, wanted, spans, readAhead)) {
          unfinished.push(task);
          continue;
        }
        const { minutes, values } = minutesOfJournal(cache.journal, known, wanted);
        runs.push({ series, minutes, values });
      }
      if (left === tasks && readAhead) this.cacheHits += runs.length;
      await this.reader.fetchJournal(cache, spans);
      left = unfinished;
    }
    return runs;
  }

  /** Reads the minutes of runs that are about to be written, while they are most likely empty. */
  async readBeforeWrite(runs: readonly Run[]): Promise<void> {
    const spans: Span[] = [];
    for (const { series, minutes } of runs) {
      this.addUnknown(series, this.cache.of(series.key).complete, minutes, spans, true);
    }
    await this.reader.fetchJournal(this.cache, spans);
  }

  /** Adds spans for the minutes that must be read, and tells whether there were any. */
  private addUnknown(
    series: Series,
    complete: number[],
    minutes: readonly number[],
    spans: Span[],
    readAhead: boolean,
  ): boolean {
    const { reach } = this.cache;
    if (covers(complete, minutes[0] - reach, minutes[minutes.length - 1] + 1 + reach)) return false;
    // A read that comes near the present goes on for ever, so a live meter is read only once.
    const liveFrom = readAhead ? this.store.nowMs() / MS_PER_MINUTE - GAP_MINUTES : Infinity;
    let span: { series: Series; from: number; to: number } | undefined;
    for (const minute of minutes) {
      if (covers(complete, minute - reach, minute + 1 + reach)) continue;
      // The events of the minutes within reach may change, and they depend on their own neighbours.
      const from = minute - 2 * reach;
      const to = minute > liveFrom ? Infinity : minute + 1 + 2 * reach;
      const joins =
        span !== undefined &&
        from <= span.to + GAP_MINUTES &&
        (from - span.from < LONGEST_SPAN_MINUTES || span.to === Infinity);
      if (span && joins) span.to = to;
      else spans.push((span = { series, from, to }));
    }
    return span !== undefined;
  }
}
