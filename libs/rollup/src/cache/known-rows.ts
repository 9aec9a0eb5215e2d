import {
  lowerBound,
  numberAt,
  type Rows,
  type RowValue,
  type Run,
  type Series,
  textBytes,
  type Windows,
} from '#readings';
import { NEIGHBOURS } from '#registers';
import { spliced, withRoomFor } from './columns';
import { covers, excluding, including, type Ranges } from './ranges';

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

/** The memory taken by an instance, and its arrays' headers and spare room. */
const OVERHEAD_BYTES = 240;

/** A live meter has this many minutes at most: a window of five, and two of the next. */
const FEW_ROWS = 7;

/**
 * The cached rows of one series at one tier. Every value here is stored in InfluxDB. A value that
 * is not here is known to be absent there only within the `complete` ranges of minutes.
 */
export class KnownRows implements Rows {
  minutes: number[] = [];
  values: RowValue[] = [];
  /** A register needed its context from this minute on in this batch, so that is not trimmed. */
  keepFrom: number | undefined;
  /** Of events: the rollups of the windows with odd readings, as this writer last wrote them. */
  oddRollups: Rows | undefined;
  private complete: Ranges = [];
  /** By field, the ranges in which all of a register's readings are known, `complete` included. */
  private registerRanges: Ranges[] | undefined;

  constructor(private readonly shape: RowShape) {
    if (shape.registers.length > 0) {
      this.registerRanges = Array.from({ length: shape.width }, () => []);
    }
  }

  get bytes(): number {
    const written = 2 * (this.oddRollups?.values.length ?? 0);
    const numbers = this.minutes.length + this.values.length + this.complete.length + written;
    const text = this.shape.hasText ? textBytes(this.values) : 0;
    return OVERHEAD_BYTES + numbers * 10 + text + (this.registerRanges?.length ?? 0) * 96;
  }

  covers(from: number, to: number): boolean {
    return covers(this.complete, from, to);
  }

  slice(series: Series, from: number, to: number): Run {
    const { width } = this.shape;
    const first = lowerBound(this.minutes, from);
    const end = lowerBound(this.minutes, to);
    const values = this.values.slice(first * width, end * width);
    return { series, minutes: this.minutes.slice(first, end), values };
  }

  /** Whether a known row in a range has a value in a column. */
  hasValue(column: number, from: number, to: number): boolean {
    return this.lastValue(column, to, from) > -Infinity;
  }

  /** The minute of a column's last known value before `to`, or -Infinity if none is from `from` on. */
  lastValue(column: number, to: number, from = -Infinity): number {
    const { minutes, values, shape } = this;
    for (let row = lowerBound(minutes, to) - 1; row >= 0 && minutes[row] >= from; row--) {
      if (!Number.isNaN(values[row * shape.width + column])) return minutes[row];
    }
    return -Infinity;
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
    else if (first === 0) this.shedSpareRoom();
    return changed;
  }

  /** Takes in the answer to a read from one minute up to another. */
  replace(from: number, to: number, answer: Rows): void {
    this.replaceRows(lowerBound(this.minutes, from), lowerBound(this.minutes, to), answer);
    this.markComplete(from, to);
  }

  /** Records that a range holds no readings of a register but these, which are rows of one column. */
  learnReadings(field: number, from: number, to: number, found: Rows): void {
    const { width } = this.shape;
    const values = new Array<RowValue>(width * found.minutes.length).fill(NaN);
    found.values.forEach((value, row) => (values[row * width + field] = value));
    if (values.length > 0) this.merge({ minutes: found.minutes, values }, 0, found.minutes.length);
    if (this.registerRanges)
      this.registerRanges[field] = including(this.registerRanges[field], from, to);
  }

  /** Whether all of a register's readings in a range are known. */
  knowsReadings(field: number, from: number, to: number): boolean {
    // No reading is from before the epoch.
    return to <= 0 || covers(this.registerRanges?.[field] ?? [], Math.max(from, 0), to);
  }

  /**
   * The minutes of a register's `NEIGHBOURS` nearest readings before an edge or from it on, nearest
   * first. There are fewer if it has no more. It is undefined if only a read can tell.
   */
  neighbours(field: number, side: 'before' | 'after', edge: number): number[] | undefined {
    const step = side === 'after' ? 1 : -1;
    const found = this.readingsFrom(field, edge, step, NEIGHBOURS);
    const farthest = found.length === NEIGHBOURS ? found[NEIGHBOURS - 1] : step * Infinity;
    const isCertain =
      side === 'after'
        ? this.knowsReadings(field, edge, farthest + 1)
        : this.knowsReadings(field, farthest, edge);
    return isCertain ? found : undefined;
  }

  /** The minute of a register's first known reading from a minute on, or Infinity. */
  firstReading(field: number, from: number): number {
    return this.readingsFrom(field, from, 1, 1).at(0) ?? Infinity;
  }

  /** The lowest and the highest of a register's known readings in a range. */
  extremes(field: number, from: number, to: number): [number, number] {
    let [lowest, highest] = [Infinity, -Infinity];
    for (let row = lowerBound(this.minutes, from); this.minutes[row] < to; row++) {
      if (!this.isReading(row, field)) continue;
      const value = numberAt(this.values, row * this.shape.width + field);
      [lowest, highest] = [Math.min(lowest, value), Math.max(highest, value)];
    }
    return [lowest, highest];
  }

  forget(from: number, to: number): void {
    this.replaceRows(lowerBound(this.minutes, from), lowerBound(this.minutes, to), NO_ROWS);
    this.complete = excluding(this.complete, from, to);
    this.registerRanges &&= this.registerRanges.map((ranges) => excluding(ranges, from, to));
  }

  /** Forgets earlier rows, except each register's last readings, which its next are judged by. */
  trimBefore(minute: number): void {
    const { width, registers } = this.shape;
    const cut = lowerBound(this.minutes, minute);
    if (cut === 0) return;
    const lastReadings: number[] = [];
    for (const field of registers) {
      const last = this.readingsFrom(field, minute, -1, NEIGHBOURS);
      lastReadings.push(...last);
      if (last.length === NEIGHBOURS && this.registerRanges)
        this.registerRanges[field] = excluding(
          this.registerRanges[field],
          this.minutes[0],
          last[NEIGHBOURS - 1],
        );
    }
    // This works in place, since the next `push` to a copy would triple its memory.
    const { minutes, values } = this;
    let kept = 0;
    for (let row = lastReadings.length > 0 ? 0 : cut; row < minutes.length; row++) {
      if (row < cut && !lastReadings.includes(minutes[row])) continue;
      for (let column = 0; column < width; column++) {
        values[kept * width + column] = values[row * width + column];
      }
      minutes[kept++] = minutes[row];
    }
    const wasLong = minutes.length > FEW_ROWS;
    minutes.length = kept;
    values.length = kept * width;
    if (wasLong && kept <= FEW_ROWS / 2) this.shedSpareRoom();
    this.complete = excluding(this.complete, -Infinity, minute);
  }

  /** The minutes of up to `count` known readings, going forwards from an edge or back from it. */
  private readingsFrom(field: number, edge: number, step: 1 | -1, count: number): number[] {
    const { minutes } = this;
    const found: number[] = [];
    let row = lowerBound(minutes, edge) - (step < 0 ? 1 : 0);
    for (; row >= 0 && row < minutes.length && found.length < count; row += step) {
      if (this.isReading(row, field)) found.push(minutes[row]);
    }
    return found;
  }

  private isReading(row: number, field: number): boolean {
    const value = this.values[row * this.shape.width + field];
    return value === 0 ? (this.shape.zeroReaders?.includes(field) ?? false) : !Number.isNaN(value);
  }

  private markComplete(from: number, to: number): void {
    if (from >= to) return;
    this.complete = including(this.complete, from, to);
    if (!this.registerRanges) return;
    for (const field of this.shape.registers)
      this.registerRanges[field] = including(this.registerRanges[field], from, to);
  }

  private replaceRows(from: number, to: number, rows: Rows): void {
    const { width } = this.shape;
    this.minutes = spliced(this.minutes, from, to, rows.minutes);
    this.values = spliced(this.values, from * width, to * width, rows.values);
    this.shedSpareRoom();
  }

  private shedSpareRoom(): void {
    if (this.minutes.length > FEW_ROWS) return;
    this.minutes = withRoomFor(FEW_ROWS, this.minutes);
    this.values = withRoomFor(FEW_ROWS * this.shape.width, this.values);
  }
}
