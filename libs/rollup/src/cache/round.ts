import { MS_PER_MINUTE, type Series } from '#readings';
import type { Span } from '#storage';
import type { Cache } from './cache';
import type { KnownRows } from './known-rows';

/** A read goes this far past its window, since the next readings will probably need those rows. */
const READ_AHEAD_MINUTES = 60;
/** A week of minutes, which keeps the reply for one span small. */
const LONGEST_SPAN_ROWS = 10_080;

/** Asks for a field's values at one end of a span. */
export interface EndSpan extends Span {
  readonly field: number;
  readonly end: 'first' | 'last';
}

/**
 * One pass over some series, which computes each from the cache. What the cache lacks is noted here,
 * and is read for all of them together before the next round.
 */
export class Round {
  readonly rows: Span[] = [];
  readonly journal: Span[] = [];
  /** These are expected to hold few rows, however long they are. So are `events`. */
  readonly sparseRows: Span[] = [];
  readonly events: Span[] = [];
  readonly neighbours: EndSpan[] = [];
  /** How many rows of long computations were asked for, or have been worked through. */
  work = 0;
  /** The series whose turn it is. */
  series!: Series;
  private isLacking = false;

  constructor(
    readonly cache: Cache,
    /** The tier that is computed from, the length of its rows, and the oldest minute that it keeps. */
    readonly source: { readonly tier: number; readonly minutes: number; readonly horizon: number },
    readonly readAhead: boolean,
    readonly nowMs: number,
  ) {}

  turnTo(series: Series): void {
    this.series = series;
    this.isLacking = false;
  }

  /** The series' cached rows of the tier that is computed from. */
  get known(): KnownRows {
    return this.cache.of(this.source.tier, this.series);
  }

  /** Whether anything that was asked for the series must be read first. */
  lacks(): boolean {
    return this.isLacking;
  }

  /** Asks for all rows from one minute up to another. Ranges must be asked for in order. */
  needRows(from: number, to: number, longestRows = LONGEST_SPAN_ROWS): void {
    if (this.known.covers(from, to)) return;
    const { series } = this;
    const until = this.readAhead ? this.openEnded(to + READ_AHEAD_MINUTES) : to;
    const last = this.rows.at(-1);
    const joins = last?.series === series && last.from <= from && from <= last.to;
    if (joins && to - last.from <= longestRows * this.source.minutes) {
      this.rows.pop();
      this.ask(this.rows, { ...last, to: Math.max(last.to, until) });
    } else {
      this.ask(this.rows, { series, from, to: until });
    }
  }

  /** The minutes of a register's nearest readings before an edge or from it on, nearest first. */
  neighboursOf(field: number, side: 'before' | 'after', edge: number): number[] {
    const found = this.known.neighbours(field, side, edge);
    if (found) return found;
    const { series } = this;
    if (side === 'before')
      this.ask(this.neighbours, { series, field, end: 'last', from: 0, to: edge });
    else this.ask(this.neighbours, { series, field, end: 'first', from: edge, to: Infinity });
    return [];
  }

  /** The series' stored rows of events, which hold those of a range unless the round `lacks`. */
  eventsOf(from: number, to: number): KnownRows {
    const { series } = this;
    const known = this.cache.of('events', series);
    if (!known.covers(from, to)) this.ask(this.events, { series, from, to: this.openEnded(to) });
    return known;
  }

  /** Adds a span to one of this round's lists. */
  ask<S extends Span>(list: S[], span: S): void {
    list.push(span);
    this.isLacking = true;
  }

  /** A read that reaches the present is given no end, so a live meter need be read only once. */
  private openEnded(to: number): number {
    return to * MS_PER_MINUTE > this.nowMs ? Infinity : to;
  }
}
