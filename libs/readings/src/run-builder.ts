import type { Fault } from './fault';
import type { Field, RollupFunction } from './layout';
import { formatMinute } from './time/boundary';
import { quote } from './quote';
import type { Run, Series } from './series';
import { MS_PER_MINUTE } from './time/zone';

/** `| 0` keeps it a small integer, which an array holds unboxed. */
const minuteOf = (ms: number): number => Math.floor(ms / MS_PER_MINUTE) | 0;

/**
 * Whether a field's second value in one minute only repeats the first, `apartMs` away. Equal amounts
 * at two instants are two readings of a sum, and keeping one would halve it.
 */
export function isRepeat(
  fn: RollupFunction,
  first: number,
  second: number,
  apartMs: number,
): boolean {
  return first === second && (apartMs === 0 || first === 0 || fn !== 'sum');
}

export interface FaultSink {
  fault(fault: Fault): void;
}

/** One series' readings in a message, in the order they came. */
export class RunBuilder {
  private timesMs: number[] | undefined;
  private values: number[] | undefined;
  private lastMinute = 0;
  private ascending = true;

  constructor(readonly series: Series) {}

  /** Copies `row`. */
  add(ms: number, row: readonly number[]): void {
    const minute = minuteOf(ms);
    if (this.timesMs && this.values) {
      this.timesMs.push(ms);
      for (let i = 0; i < row.length; i++) this.values.push(row[i]);
      if (minute <= this.lastMinute) this.ascending = false;
    } else {
      // Most runs have one row, and a first `push` would make room for seventeen.
      this.timesMs = [ms];
      this.values = row.slice();
    }
    this.lastMinute = minute;
  }

  /** Undefined if no value is left to store. */
  build(fields: readonly Field[], faults: FaultSink): Run | undefined {
    const { series, timesMs, values } = this;
    if (!timesMs || !values) return undefined;
    if (timesMs.length === 1) return { series, minutes: [this.lastMinute], values };

    let minutes: number[] = [];
    let merged = values;
    if (this.ascending) {
      for (let i = 0; i < timesMs.length; i++) minutes.push(minuteOf(timesMs[i]));
    } else {
      ({ minutes, values: merged } = mergeMinutes(series, timesMs, values, fields, faults));
    }
    // A run may be held for long, and a copy sheds the room that `push` left spare.
    return minutes.length === 0
      ? undefined
      : { series, minutes: minutes.slice(), values: merged.slice() };
  }
}

/** Sorts the readings, and makes one row of those that share a minute. */
function mergeMinutes(
  series: Series,
  timesMs: readonly number[],
  values: readonly number[],
  fields: readonly Field[],
  faults: FaultSink,
): Run {
  const order = timesMs.map((_, index) => index).sort((a, b) => timesMs[a] - timesMs[b]);
  const width = fields.length;

  /** A field's one value among `order[from..to)`, or NaN if it has none or several. */
  const soleValue = (column: number, from: number, to: number): number => {
    let sole = NaN;
    let soleMs = 0;
    for (let i = from; i < to; i++) {
      const value = values[order[i] * width + column];
      const ms = timesMs[order[i]];
      if (Number.isNaN(value)) continue;
      if (Number.isNaN(sole)) {
        sole = value;
        soleMs = ms;
      } else if (!isRepeat(fields[column].fn, sole, value, ms - soleMs)) {
        faults.fault({
          reason: 'duplicate-minute',
          detail: `device ${quote(series.deviceId)} has two readings of ${fields[column].name} in the minute ${formatMinute(minuteOf(ms))}, ${sole} and ${value}, so neither is stored; send one reading a minute, or tell them apart with a stored tag`,
        });
        return NaN;
      }
    }
    return sole;
  };

  const run: Run = { series, minutes: [], values: [] };
  for (let from = 0, to = 0; from < order.length; from = to) {
    const minute = minuteOf(timesMs[order[from]]);
    while (to < order.length && minuteOf(timesMs[order[to]]) === minute) to++;
    let empty = true;
    for (let column = 0; column < width; column++) {
      const value = soleValue(column, from, to);
      run.values.push(value);
      empty &&= Number.isNaN(value);
    }
    if (empty) run.values.length -= width;
    else run.minutes.push(minute);
  }
  return run;
}
