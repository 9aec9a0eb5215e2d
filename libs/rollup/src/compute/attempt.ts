import { MS_PER_MINUTE, type Series } from '#readings';
import type { Cache } from '../cache/cache';
import type { KnownRows } from '../cache/known-rows';
import type { Missing } from '../cache/reader';

/** A read goes this far past its window, since the next readings will probably need those rows. */
const READ_AHEAD_MINUTES = 60;
/** A week of minutes, which keeps the reply for one span small. */
const LONGEST_SPAN_ROWS = 10_080;

/** What all attempts between two reads have in common. */
export interface Round {
  readonly cache: Cache;
  /** The tier that is computed from, and the length of its rows. */
  readonly tier: number;
  readonly rowMinutes: number;
  readonly readAhead: boolean;
  readonly nowMs: number;
  /** The oldest minute that retention keeps of that tier. */
  readonly horizon: number;
  readonly missing: Missing;
}

/** One try at computing a series from the cache. What that lacks is noted for the next read. */
export class Attempt {
  readonly known: KnownRows;
  private isLacking = false;

  constructor(
    readonly series: Series,
    readonly round: Round,
  ) {
    this.known = round.cache.of(round.tier, series);
  }

  /** Whether anything that was asked for so far must be read first. */
  lacks(): boolean {
    return this.isLacking;
  }

  /** Asks for all rows from one minute up to another. Ranges must be asked for in order. */
  needRows(from: number, to: number, longestRows = LONGEST_SPAN_ROWS): void {
    if (this.known.covers(from, to)) return;
    const { series, round } = this;
    const until = round.readAhead ? this.openEnded(to + READ_AHEAD_MINUTES) : to;
    const last = round.missing.rows.at(-1);
    const joins = last?.series === series && last.from <= from && from <= last.to;
    if (joins && to - last.from <= longestRows * round.rowMinutes) {
      round.missing.rows[round.missing.rows.length - 1] = { ...last, to: Math.max(last.to, until) };
    } else {
      round.missing.rows.push({ series, from, to: until });
    }
    this.isLacking = true;
  }

  /** Likewise, for a range that is expected to hold few rows. */
  needSparseRows(from: number, to: number): void {
    if (this.known.covers(from, to)) return;
    this.round.missing.sparseRows.push({ series: this.series, from, to });
    this.isLacking = true;
  }

  /** The minutes of a register's nearest readings before an edge or from it on, nearest first. */
  neighbours(field: number, side: 'before' | 'after', edge: number): number[] {
    const found = this.known.neighbours(field, side, edge);
    if (found) return found;
    const { series } = this;
    this.round.missing.registers.push(
      side === 'before'
        ? { series, field, end: 'last', from: 0, to: edge }
        : { series, field, end: 'first', from: edge, to: Infinity },
    );
    this.isLacking = true;
    return [];
  }

  /** The series' stored rows of events, which hold those of a range unless the attempt `lacks`. */
  events(from: number, to: number): KnownRows {
    const { series, round } = this;
    const known = round.cache.of('events', series);
    if (!known.covers(from, to)) {
      round.missing.events.push({ series, from, to: this.openEnded(to) });
      this.isLacking = true;
    }
    return known;
  }

  /** A read that reaches the present is given no end, so a live meter need be read only once. */
  private openEnded(to: number): number {
    return to * MS_PER_MINUTE > this.round.nowMs ? Infinity : to;
  }
}
