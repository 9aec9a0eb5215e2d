// Keeps the `resent-total` events up to date. Nothing is read for that unless a sum was revised.
import {
  decodeEvents,
  judgeRaised,
  type Layout,
  LONGEST_TOTAL_MINUTES,
  lowerBound,
  MINUTES_PER_DAY,
  type RaisedReading,
  type Run,
  type Series,
} from '#readings';
import type { Span, Store } from '#storage';
import type { CacheReader } from '../cache/reader';
import { sortedUnique } from '../cache/touched';
import type { Findings } from '../compute/findings';

/** Most raised readings are judged by the hour beside them, so that is read first. */
const MARGINS = [61, LONGEST_TOTAL_MINUTES + 1];
/** So many raised readings are remembered, which takes a few megabytes. */
const MOST_WATCHED = 50_000;

/** Some minutes of a series, ascending, that may hold a total or have held one. */
interface Suspects {
  readonly series: Series;
  readonly minutes: number[];
}

export class ResentTotals {
  /** By series key, the latest raised readings. Their parts may still be waiting in a backlog. */
  private readonly watched = new Map<string, RaisedReading[]>();
  private watchedCount = 0;

  constructor(
    private readonly layout: Layout,
    private readonly store: Pick<Store, 'horizon'>,
    private readonly reader: CacheReader,
  ) {}

  /** Adds to `findings` what some minutes, which have just been computed, change about totals. */
  async judge(computed: readonly Run[], findings: Findings): Promise<void> {
    const revised = findings.revised.flatMap(byDay);
    const suspects = [
      ...revised,
      ...(await this.storedOver(revised)),
      ...this.watchedOver(computed),
    ];
    let left = merged(suspects).flatMap(byDay);
    if (left.length === 0) return;
    const horizon = await this.store.horizon('journal');
    for (const margin of MARGINS) {
      const spans = left.map((own) => this.widened(own, margin, 'parts'));
      left = [];
      for await (const [span, points] of this.reader.readJournalPast(spans)) {
        const { series, minutes } = span;
        const raised = judgeRaised(this.layout, series, points, minutes);
        if (raised.some(({ from, to }) => from < span.from || to > span.to)) {
          left.push(span);
          continue;
        }
        const judged = new Set(minutes);
        this.watch(series.key, judged, raised);
        findings.found.push({
          series,
          from: minutes[0],
          to: minutes[minutes.length - 1] + 1,
          events: raised.flatMap(({ event }) => event ?? []),
          isJudged: ({ kind, minute, from }) =>
            kind === 'resent-total' && judged.has(minute) && from >= horizon,
        });
      }
    }
  }

  /** The totals whose stored events span one of some revised minutes. */
  private async storedOver(revised: readonly Suspects[]): Promise<Suspects[]> {
    const spans = revised.map((own) => this.widened(own, LONGEST_TOTAL_MINUTES, 'totals'));
    return (await this.reader.readPast('events', spans)).map(([{ series, minutes }, rows]) => {
      const totals = decodeEvents(this.layout.fields, { series, ...rows }).filter(
        ({ kind }) => kind === 'resent-total',
      );
      return { series, minutes: minutesOver(totals, minutes) };
    });
  }

  private watchedOver(computed: readonly Run[]): Suspects[] {
    if (this.watched.size === 0) return [];
    return computed.flatMap(({ series, minutes }) => {
      const raised = this.watched.get(series.key);
      return raised ? { series, minutes: minutesOver(raised, minutes) } : [];
    });
  }

  private watch(key: string, judged: ReadonlySet<number>, raised: readonly RaisedReading[]): void {
    const old = this.watched.get(key) ?? [];
    const own = [...old.filter(({ minute }) => !judged.has(minute)), ...raised].slice(
      -MINUTES_PER_DAY,
    );
    this.watched.delete(key);
    if (own.length > 0) this.watched.set(key, own);
    this.watchedCount += own.length - old.length;
    for (const [oldest, { length }] of this.watched) {
      if (this.watchedCount <= MOST_WATCHED) break;
      this.watched.delete(oldest);
      this.watchedCount -= length;
    }
  }

  /** Widens some minutes towards their parts, or towards the totals that they may be parts of. */
  private widened(own: Suspects, margin: number, towards: 'parts' | 'totals'): Suspects & Span {
    const isBack = (this.layout.timestampMarks === 'end') === (towards === 'parts');
    const [from, to] = [own.minutes[0], own.minutes[own.minutes.length - 1] + 1];
    return isBack ? { ...own, from: from - margin, to } : { ...own, from, to: to + margin };
  }
}

/** The minutes of those totals whose spans hold one of the changed minutes. */
const minutesOver = (
  totals: readonly Omit<RaisedReading, 'event'>[],
  changed: readonly number[],
): number[] =>
  totals.flatMap(({ minute, from, to }) => (changed[lowerBound(changed, from)] < to ? minute : []));

function merged(all: readonly Suspects[]): Suspects[] {
  const bySeries = new Map<string, Suspects>();
  for (const { series, minutes } of all) {
    const others = bySeries.get(series.key)?.minutes ?? [];
    bySeries.set(series.key, { series, minutes: sortedUnique(others.concat(minutes)) });
  }
  return [...bySeries.values()];
}

/** Cuts a series' minutes into pieces of a day at most, which bounds each read. */
function byDay({ series, minutes }: Suspects): Suspects[] {
  const pieces: Suspects[] = [];
  for (let from = 0, to; from < minutes.length; from = to) {
    to = lowerBound(minutes, minutes[from] + MINUTES_PER_DAY);
    pieces.push({ series, minutes: minutes.slice(from, to) });
  }
  return pieces;
}
