// Keeps the `resent-total` events up to date. Nothing is read for that unless a sum was revised.
import {
  decodeEvents,
  type Journal,
  judgeRaised,
  type Layout,
  LONGEST_TOTAL_MINUTES,
  lowerBound,
  MINUTES_PER_DAY,
  type RaisedReading,
  revisedMinutes,
} from '#readings';
import type { JournalRows } from '../cache/journal-rows';
import { covers, including, periodsIn, type Ranges } from '../cache/ranges';
import type { Round } from '../cache/round';
import { sortedUnique } from '../cache/touched';
import { type Found, foundIn } from './findings';

/** Most raised readings are judged by the minutes this near to them, so those are read first. */
const NEAR_MINUTES = 61;
/** So many raised readings are remembered, which takes a few megabytes. */
const MOST_WATCHED = { ofAll: 50_000, ofOneSeries: MINUTES_PER_DAY };

export class ResentTotals {
  /** By series key, the latest raised readings. Their parts may still be waiting in a backlog. */
  private readonly watched = new Map<string, RaisedReading[]>();
  private watchedCount = 0;

  constructor(
    private readonly layout: Layout,
    private readonly journal: Journal,
  ) {}

  /** Judges the totals that some changed minutes bear on, if there are any and the round lacks nothing. */
  judge(known: JournalRows, changed: number[], round: Round): Found | undefined {
    const { series } = round;
    const revised = revisedMinutes(this.journal, known, changed);
    const watched = this.watched.size > 0 ? this.watched.get(series.key) : undefined;
    if (revised.length === 0 && !watched) return undefined;
    const totals = [...(watched ?? []), ...this.storedNear(revised, round)].filter(
      ({ from, to }) => changed[lowerBound(changed, from)] < to,
    );
    const minutes = sortedUnique([...revised, ...totals.map(({ minute }) => minute)]);
    if (minutes.length === 0) return undefined;

    const raised = judgeRaised(this.layout, series, known, minutes);
    let unknown: Ranges = [];
    // A total that was known before is not among the raised ones until its own minute has been read.
    const own = totals.map(({ minute }) => ({ minute, from: minute, to: minute + 1 }));
    for (const { minute, from, to } of [...raised, ...own]) {
      if (covers(known.complete, from, to)) continue;
      const near = [Math.max(from, minute - NEAR_MINUTES), Math.min(to, minute + NEAR_MINUTES)];
      if (covers(known.complete, near[0], near[1])) unknown = including(unknown, from, to);
      else unknown = including(unknown, near[0], near[1]);
    }
    for (const period of periodsIn(unknown)) round.ask(round.journal, { series, ...period });
    if (round.lacks()) return undefined;

    this.watch(series.key, new Set(minutes), raised);
    const events = raised.flatMap(({ event }) => event ?? []);
    const { horizon } = round.source;
    return foundIn(
      series,
      minutes,
      events,
      ({ kind, from }) => kind === 'resent-total' && from >= horizon,
    );
  }

  private storedNear(minutes: number[], round: Round): Omit<RaisedReading, 'event'>[] {
    if (minutes.length === 0) return [];
    const from = minutes[0] - LONGEST_TOTAL_MINUTES;
    const to = minutes[minutes.length - 1] + LONGEST_TOTAL_MINUTES;
    const rows = round.eventsOf(from, to).slice(round.series, from, to);
    return decodeEvents(this.layout.fields, rows).filter(({ kind }) => kind === 'resent-total');
  }

  private watch(key: string, judged: ReadonlySet<number>, raised: readonly RaisedReading[]): void {
    const old = this.watched.get(key) ?? [];
    const others = old.filter(({ minute }) => !judged.has(minute));
    const own = [...others, ...raised].slice(-MOST_WATCHED.ofOneSeries);
    this.watched.delete(key);
    if (own.length > 0) this.watched.set(key, own);
    this.watchedCount += own.length - old.length;
    for (const [oldest, { length }] of this.watched) {
      if (this.watchedCount <= MOST_WATCHED.ofAll) break;
      this.watched.delete(oldest);
      this.watchedCount -= length;
    }
  }
}
