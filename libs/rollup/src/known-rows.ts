import { lowerBound, type Rows, type Windows } from '#readings';
import type { RegisterReading } from '#storage';
import { covers, exclude, include, type Ranges } from './ranges';
import { findReadingRow } from './registers';

/** What all series of one tier have in common. */
export interface RowShape {
  readonly width: number;
  readonly windows: Windows;
  /** The fields that are registers as read, so none above the minutes. */
  readonly registers: readonly number[];
}

const NO_ROWS: Rows = { minutes: [], values: [] };

/** The object, its map entry, and the headers and spare room of its arrays. */
const OVERHEAD_BYTES = 480;

/** Spreading many more than this into a call could overflow the stack. */
const MOST_ARGUMENTS = 4096;

/**
 * What is known to be stored for one series at one tier. Every value here is stored. A missing
 * value is known to be missing only inside the ranges; elsewhere it is unknown.
 */
export class KnownRows implements Rows {
  minutes: number[] = [];
  values: number[] = [];
  /** The latest register reset that was counted, since a window is computed many times. */
  countedReset = -Infinity;
  /** For the cache's bookkeeping. */
  chargedBytes = 0;
  used = true;
  private whole: Ranges = [];
  /** By field: where every reading that counts is known. These include `whole`. */
  private readonly registerRanges: Ranges[] | undefined;

  constructor(private readonly shape: RowShape) {
    if (shape.registers.length > 0) {
      this.registerRanges = Array.from({ length: shape.width }, () => []);
    }
  }

  get bytes(): number {
    const numbers = this.minutes.length + this.values.length + this.whole.length;
    return OVERHEAD_BYTES + numbers * 10 + (this.registerRanges?.length ?? 0) * 96;
  }

  covers(from: number, to: number): boolean {
    return covers(this.whole, from, to);
  }

  /** Whether what is known stops exactly here, and holds nothing that a later window needs. */
  endsWith(end: number): boolean {
    return this.whole.at(-1) === end && !this.registerRanges;
  }

  /** Takes in rows that were written, and tells how many changed a value known before. */
  merge(written: Rows, from: number, to: number): number {
    const { width, windows } = this.shape;
    const first = lowerBound(this.minutes, written.minutes[from]);
    const appends = first === this.minutes.length;
    const merged: Rows = appends ? this : { minutes: [], values: [] };
    const { minutes, values } = merged;
    const known = appends ? NO_ROWS : this;
    let kept = appends ? 0 : first;
    let changed = 0;
    let wholeFrom = 0;
    let wholeTo = 0;
    for (let row = from; row < to; row++) {
      const minute = written.minutes[row];
      for (; kept < known.minutes.length && known.minutes[kept] < minute; kept++) {
        minutes.push(known.minutes[kept]);
        for (let at = kept * width; at < (kept + 1) * width; at++) values.push(known.values[at]);
      }
      const old = kept < known.minutes.length && known.minutes[kept] === minute ? kept++ : -1;
      let missing = 0;
      let differs = false;
      for (let column = 0; column < width; column++) {
        const before = old < 0 ? NaN : known.values[old * width + column];
        let value = written.values[row * width + column];
        if (Number.isNaN(value)) value = before;
        else if (!Number.isNaN(before) && before !== value) differs = true;
        if (Number.isNaN(value)) missing++;
        values.push(value);
      }
      if (missing === width) values.length -= width;
      else minutes.push(minute);
      if (differs) changed++;
      if (missing > 0) continue;
      if (minute !== wholeTo) {
        this.knowWhole(wholeFrom, wholeTo);
        wholeFrom = minute;
      }
      wholeTo = windows.end(minute);
    }
    this.knowWhole(wholeFrom, wholeTo);
    if (!appends) this.replaceRows(first, kept, merged);
    return changed;
  }

  /** Takes in the answer to a read from one minute up to another. */
  replace(from: number, to: number, answer: Rows): void {
    this.splice(from, to, answer);
    this.knowWhole(from, to);
  }

  /** Takes in that no reading of a register counts in a range, but for `found`. */
  learnRegister(field: number, from: number, to: number, found?: RegisterReading): void {
    if (found) {
      const values = new Array<number>(this.shape.width).fill(NaN);
      values[field] = found.value;
      this.merge({ minutes: [found.minute], values }, 0, 1);
    }
    if (this.registerRanges) include(this.registerRanges[field], from, to);
  }

  /** The first or last reading of a register that counts in a range, if that can be told. */
  findRegister(
    field: number,
    end: 'first' | 'last',
    from: number,
    to: number,
  ): RegisterReading | 'none' | 'unknown' {
    const ranges = this.registerRanges?.[field] ?? [];
    const row = this.readingRow(field, end, from, to);
    if (row < 0) return covers(ranges, from, to) ? 'none' : 'unknown';
    const minute = this.minutes[row];
    const certain = end === 'first' ? covers(ranges, from, minute + 1) : covers(ranges, minute, to);
    return certain ? { minute, value: this.values[row * this.shape.width + field] } : 'unknown';
  }

  forget(from: number, to: number): void {
    this.splice(from, to, NO_ROWS);
    exclude(this.whole, from, to);
    for (const ranges of this.registerRanges ?? []) exclude(ranges, from, to);
  }

  /** Forgets the past, but for each register's last reading, which the next step starts from. */
  trimBefore(minute: number): void {
    const { width, registers } = this.shape;
    const cut = lowerBound(this.minutes, minute);
    if (cut === 0) return;
    const anchors = new Set<number>();
    for (const field of registers) {
      const row = this.readingRow(field, 'last', -Infinity, minute);
      if (row < 0 || !this.registerRanges) continue;
      anchors.add(row);
      exclude(this.registerRanges[field], -Infinity, this.minutes[row]);
    }
    // In place: a copy has no spare room, and the next `push` would triple it.
    const { minutes, values } = this;
    let kept = 0;
    for (let row = anchors.size > 0 ? 0 : cut; row < minutes.length; row++) {
      if (row < cut && !anchors.has(row)) continue;
      for (let column = 0; column < width; column++) {
        values[kept * width + column] = values[row * width + column];
      }
      minutes[kept++] = minutes[row];
    }
    minutes.length = kept;
    values.length = kept * width;
    exclude(this.whole, -Infinity, minute);
  }

  private readingRow(field: number, end: 'first' | 'last', from: number, to: number): number {
    const { minutes } = this;
    return findReadingRow(this, field, end, lowerBound(minutes, from), lowerBound(minutes, to));
  }

  private knowWhole(from: number, to: number): void {
    if (from >= to) return;
    // Most series only ever have one range, and growing an array makes room for nine.
    if (this.whole.length === 0) this.whole = [from, to];
    else include(this.whole, from, to);
    if (!this.registerRanges) return;
    for (const field of this.shape.registers) include(this.registerRanges[field], from, to);
  }

  private splice(from: number, to: number, rows: Rows): void {
    this.replaceRows(lowerBound(this.minutes, from), lowerBound(this.minutes, to), rows);
  }

  private replaceRows(from: number, to: number, rows: Rows): void {
    const { width } = this.shape;
    this.minutes = spliced(this.minutes, from, to, rows.minutes);
    this.values = spliced(this.values, from * width, to * width, rows.values);
  }
}

/** Leaves it to the engine to move what follows, since a series can hold many rows. */
function spliced(array: number[], from: number, to: number, items: number[]): number[] {
  if (items.length > MOST_ARGUMENTS) return array.slice(0, from).concat(items, array.slice(to));
  array.splice(from, to - from, ...items);
  return array;
}
