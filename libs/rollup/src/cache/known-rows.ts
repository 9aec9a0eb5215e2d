import { lowerBound, type Rows, textBytes, type Windows } from '#readings';
import type { RegisterReading } from '#storage';
import { covers, exclude, include, type Ranges } from './ranges';
import { findReadingRow } from '../compute/registers';

/** What all series of one tier have in common. */
export interface RowShape {
  readonly width: number;
  readonly hasText?: boolean;
  readonly windows: Windows;
  /** The fields that hold a register's readings. Only minutes have any; rollups hold rises. */
  readonly registers: readonly number[];
  /** Those of them for which 0 is a reading. */
  readonly zeroReaders?: readonly number[];
}

const NO_ROWS: Rows = { minutes: [], values: [] };

/** The memory taken by an instance, its map entry, and its arrays' headers and spare room. */
const OVERHEAD_BYTES = 480;

/** Spreading many more than this into a call could overflow the stack. */
const MOST_ARGUMENTS = 4096;

/**
 * The cached rows of one series at one tier. Every value here is stored in InfluxDB. A value that
 * is not here is known to be absent there only within the `complete` ranges of minutes.
 */
export class KnownRows implements Rows {
  minutes: number[] = [];
  values: number[] = [];
  /** A window is computed many times, and its resets must count in the metrics only once. */
  lastCountedReset = -Infinity;
  /** The size that `Cache` has in its total for this entry. */
  countedBytes = 0;
  recentlyUsed = true;
  /** A register needed these rows' context in this batch, so they are not trimmed after it. */
  holdsContext = false;
  private complete: Ranges = [];
  /** By field, the ranges in which all of a register's readings are known, `complete` included. */
  private readonly registerRanges: Ranges[] | undefined;

  constructor(private readonly shape: RowShape) {
    if (shape.registers.length > 0) {
      this.registerRanges = Array.from({ length: shape.width }, () => []);
    }
  }

  get bytes(): number {
    const numbers = this.minutes.length + this.values.length + this.complete.length;
    const text = this.shape.hasText ? textBytes(this.values) : 0;
    return OVERHEAD_BYTES + numbers * 10 + text + (this.registerRanges?.length ?? 0) * 96;
  }

  covers(from: number, to: number): boolean {
    return covers(this.complete, from, to);
  }

  /** Whether the known rows end exactly at `end`, with no register that later windows need. */
  endsWith(end: number): boolean {
    return this.complete.at(-1) === end && !this.registerRanges;
  }

  /** Merges written rows field by field, as InfluxDB does, and returns how many changed a value. */
  merge(written: Rows, from: number, to: number): number {
    const { width, windows } = this.shape;
    const first = lowerBound(this.minutes, written.minutes[from]);
    // Rows mostly come in order, and are then pushed in place with nothing copied.
    const appends = first === this.minutes.length;
    const merged: Rows = appends ? this : { minutes: [], values: [] };
    const { minutes, values } = merged;
    const known = appends ? NO_ROWS : this;
    let kept = appends ? 0 : first;
    let changed = 0;
    let completeFrom = 0;
    let completeTo = 0;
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
      // A row with every field leaves nothing unknown about its minute or window.
      if (missing > 0) continue;
      if (minute !== completeTo) {
        this.markComplete(completeFrom, completeTo);
        completeFrom = minute;
      }
      completeTo = windows.end(minute);
    }
    this.markComplete(completeFrom, completeTo);
    if (!appends) this.replaceRows(first, kept, merged);
    return changed;
  }

  /** Takes in the answer to a read from one minute up to another. */
  replace(from: number, to: number, answer: Rows): void {
    this.replaceRows(lowerBound(this.minutes, from), lowerBound(this.minutes, to), answer);
    this.markComplete(from, to);
  }

  /** Records that a range holds no reading of a register other than `found`. */
  learnRegister(field: number, from: number, to: number, found?: RegisterReading): void {
    if (found) {
      const values = new Array<number>(this.shape.width).fill(NaN);
      values[field] = found.value;
      this.merge({ minutes: [found.minute], values }, 0, 1);
    }
    if (this.registerRanges) include(this.registerRanges[field], from, to);
  }

  /** A register's first or last reading in a range, or `unknown` if only a read can tell. */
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
    this.replaceRows(lowerBound(this.minutes, from), lowerBound(this.minutes, to), NO_ROWS);
    exclude(this.complete, from, to);
    for (const ranges of this.registerRanges ?? []) exclude(ranges, from, to);
  }

  /** Forgets earlier rows, except each register's last reading, which its next rise starts from. */
  trimBefore(minute: number): void {
    const { width, registers } = this.shape;
    const cut = lowerBound(this.minutes, minute);
    if (cut === 0) return;
    const lastReadings = new Set<number>();
    for (const field of registers) {
      const row = this.readingRow(field, 'last', -Infinity, minute);
      if (row < 0 || !this.registerRanges) continue;
      lastReadings.add(row);
      exclude(this.registerRanges[field], -Infinity, this.minutes[row]);
    }
    // This works in place, since the next `push` to a copy would triple its memory.
    const { minutes, values } = this;
    let kept = 0;
    for (let row = lastReadings.size > 0 ? 0 : cut; row < minutes.length; row++) {
      if (row < cut && !lastReadings.has(row)) continue;
      for (let column = 0; column < width; column++) {
        values[kept * width + column] = values[row * width + column];
      }
      minutes[kept++] = minutes[row];
    }
    minutes.length = kept;
    values.length = kept * width;
    exclude(this.complete, -Infinity, minute);
  }

  private readingRow(field: number, end: 'first' | 'last', from: number, to: number): number {
    const { minutes } = this;
    return findReadingRow(
      this,
      field,
      end,
      lowerBound(minutes, from),
      lowerBound(minutes, to),
      this.shape.zeroReaders?.includes(field),
    );
  }

  private markComplete(from: number, to: number): void {
    if (from >= to) return;
    // Most series only ever have one range, and growing an array makes room for nine.
    if (this.complete.length === 0) this.complete = [from, to];
    else include(this.complete, from, to);
    if (!this.registerRanges) return;
    for (const field of this.shape.registers) include(this.registerRanges[field], from, to);
  }

  private replaceRows(from: number, to: number, rows: Rows): void {
    const { width } = this.shape;
    this.minutes = spliced(this.minutes, from, to, rows.minutes);
    this.values = spliced(this.values, from * width, to * width, rows.values);
  }
}

/** Replaces part of an array, in place where it can, since a series can hold many rows. */
function spliced(array: number[], from: number, to: number, items: number[]): number[] {
  if (items.length > MOST_ARGUMENTS) return array.slice(0, from).concat(items, array.slice(to));
  array.splice(from, to - from, ...items);
  return array;
}
