import {
  contestedMinutes,
  eventsOfJournal,
  JOURNAL_EVENT_KINDS,
  lowerBound,
  minutesOfJournal,
  MS_PER_MINUTE,
  revisedMinutes,
  type Run,
  type Series,
} from '#readings';
import type { Span, Store } from '#storage';
import type { Cache } from '../cache/cache';
import type { JournalRows, JournalShape } from '../cache/journal-rows';
import { covers } from '../cache/ranges';
import type { CacheReader } from '../cache/reader';
import type { Findings } from './findings';
import { sortedUnique, type TouchedSeries } from '../cache/touched';

/** Minutes that lie closer together than this are read in one span. */
const GAP_MINUTES = 60;
/** This keeps the answer to one span small, even from a meter that sends a reading a second. */
const LONGEST_SPAN_MINUTES = 1440;

/** Computes minutes from the journal, reading what the cache cannot tell. */
export class MinuteCalculator {
  /** How many series were computed with no read. */
  cacheHits = 0;

  constructor(
    private readonly shape: JournalShape,
    private readonly cache: Cache,
    private readonly reader: CacheReader,
    private readonly store: Pick<Store, 'nowMs'>,
  ) {}

  /** Gives one run for each task, in any order, but for those that it puts in `deferred`. */
  async compute(
    tasks: readonly TouchedSeries[],
    readAhead: boolean,
    findings: Findings,
    deferred?: TouchedSeries[],
  ): Promise<Run[]> {
    const { cache } = this;
    const runs: Run[] = [];
    for (let left = tasks; left.length > 0;) {
      const spans: Span[] = [];
      const unfinished: TouchedSeries[] = [];
      for (const task of left) {
        if (deferred && this.reader.journalFillsAStep(spans)) {
          deferred.push(task);
          continue;
        }
        const { series } = task;
        const wanted = sortedUnique(task.starts);
        const known = cache.journalOf(series);
        const lacksMinutes = this.addUnknown(series, known.complete, wanted, spans, readAhead);
        const contested = lacksMinutes ? [] : this.contestedNear(known, wanted);
        if (lacksMinutes || this.addUnknown(series, known.complete, contested, spans, readAhead)) {
          unfinished.push(task);
          continue;
        }
        if (contested.length > 0) findings.found.push(this.judge(series, known, contested));
        const revised = revisedMinutes(this.shape.journal, known, wanted);
        if (revised.length > 0) findings.revised.push({ series, minutes: revised });
        const { minutes, values } = minutesOfJournal(this.shape.journal, known, wanted);
        runs.push({ series, minutes, values });
      }
      if (left === tasks && readAhead) this.cacheHits += runs.length;
      await this.reader.fetchJournal(spans);
      left = unfinished;
    }
    return runs;
  }

  /** Reads the minutes of runs that are about to be written, while they are most likely empty. */
  async readBeforeWrite(runs: readonly Run[]): Promise<void> {
    const spans: Span[] = [];
    for (const { series, minutes } of runs) {
      this.addUnknown(series, this.cache.journalOf(series).complete, minutes, spans, true);
    }
    await this.reader.fetchJournal(spans);
  }

  /** The minutes whose events a change of some minutes can bring about or take back. */
  private contestedNear(known: JournalRows, changed: readonly number[]): number[] {
    const { journal, reach } = this.shape;
    const end = changed[changed.length - 1] + 1 + reach;
    const all = contestedMinutes(journal, known, changed[0] - reach, end);
    if (all.length === 0) return all;
    return all.filter((minute) => changed[lowerBound(changed, minute - reach)] <= minute + reach);
  }

  private judge(series: Series, known: JournalRows, minutes: number[]): Findings['found'][number] {
    const [from, to] = [minutes[0], minutes[minutes.length - 1] + 1];
    const judged = new Set(minutes);
    const events = eventsOfJournal(this.shape.journal, series, known, from, to);
    return {
      series,
      from,
      to,
      events: events.filter(({ minute }) => judged.has(minute)),
      isJudged: ({ kind, minute }) =>
        judged.has(minute) && JOURNAL_EVENT_KINDS.some((own) => own === kind),
    };
  }

  /** Adds spans for the minutes that must be read, and tells whether there were any. */
  private addUnknown(
    series: Series,
    complete: number[],
    minutes: readonly number[],
    spans: Span[],
    readAhead: boolean,
  ): boolean {
    const { reach } = this.shape;
    if (minutes.length === 0) return false;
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
