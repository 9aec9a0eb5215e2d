import {
  contestedMinutes,
  eventsOfJournal,
  isOfJournal,
  type Layout,
  lowerBound,
  minutesOfJournal,
  MS_PER_MINUTE,
  type Run,
  type Series,
} from '#readings';
import type { Span } from '#storage';
import type { Cache } from '../cache/cache';
import type { JournalRows, JournalShape } from '../cache/journal-rows';
import { covers } from '../cache/ranges';
import type { Round } from '../cache/round';
import { sortedUnique, type Task } from '../cache/touched';
import type { Calculator } from './calculator';
import { type Findings, foundIn } from './findings';
import { ResentTotals } from './resent-totals';

/** Minutes that lie closer together than this are read in one span. */
const GAP_MINUTES = 60;
/** This keeps the answer to one span small, even from a meter that sends a reading a second. */
const LONGEST_SPAN_MINUTES = 1440;

/** Computes minutes from the journal, and finds the events of sums. */
export class MinuteCalculator implements Calculator {
  private readonly resentTotals: ResentTotals;

  constructor(
    layout: Layout,
    private readonly shape: JournalShape,
    private readonly cache: Cache,
  ) {
    this.resentTotals = new ResentTotals(layout, shape.journal);
  }

  attempt({ series, starts }: Task, round: Round, findings: Findings): Run | undefined {
    const { journal } = this.shape;
    const changed = sortedUnique(starts);
    const known = this.cache.journalOf(series);
    const nowMs = round.readAhead ? round.nowMs : Infinity;
    if (this.addUnknown(series, changed, round.journal, nowMs)) return undefined;
    const contested = this.contestedNear(known, changed);
    if (this.addUnknown(series, contested, round.journal, nowMs)) return undefined;
    const totals = this.resentTotals.judge(known, changed, round);
    if (round.lacks()) return undefined;

    if (totals) findings.found.push(totals);
    if (contested.length > 0) {
      const events = eventsOfJournal(
        journal,
        series,
        known,
        contested[0],
        contested[contested.length - 1] + 1,
      );
      findings.found.push(foundIn(series, contested, events, ({ kind }) => isOfJournal(kind)));
    }
    const { minutes, values } = minutesOfJournal(journal, known, changed);
    return { series, minutes, values };
  }

  /** Adds the spans that must be read before some minutes can be computed. Tells whether there were any. */
  addUnknown(series: Series, minutes: readonly number[], spans: Span[], nowMs: number): boolean {
    if (minutes.length === 0) return false;
    const { reach } = this.shape;
    const { complete } = this.cache.journalOf(series);
    if (covers(complete, minutes[0] - reach, minutes[minutes.length - 1] + 1 + reach)) return false;
    // A read that comes near the present goes on for ever, so a live meter is read only once.
    const liveFrom = nowMs / MS_PER_MINUTE - GAP_MINUTES;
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

  /** The minutes whose events a change of some minutes can bring about or take back. */
  private contestedNear(known: JournalRows, changed: readonly number[]): number[] {
    const { journal, reach } = this.shape;
    const end = changed[changed.length - 1] + 1 + reach;
    const all = contestedMinutes(journal, known, changed[0] - reach, end);
    if (all.length === 0) return all;
    return all.filter((minute) => changed[lowerBound(changed, minute - reach)] <= minute + reach);
  }
}
