import type { Fault } from '../model/fault';
import { foldMinute } from '../model/fold';
import type { Field, RollupFunction } from '../model/layout';
import { formatMinute } from '../time/boundary';
import { quote } from '../model/quote';
import { listOfMinute, type RowValue, type Run, type Series } from '../model/series';
import { MS_PER_MINUTE } from '../time/zone';
import { fromRowValue } from '../model/value';

/** Most runs have one row. They share these lists, so that a live reading needs none of its own. */
const ONE_SECOND = Array.from({ length: 60 }, (_, second): readonly number[] => [second]);

// In these two functions, `| 0` makes V8 keep the result as a small integer, which takes less room.
const minuteOf = (ms: number): number => Math.floor(ms / MS_PER_MINUTE) | 0;
const secondOf = (ms: number): number => ((ms - minuteOf(ms) * MS_PER_MINUTE) / 1000) | 0;

/** `map` gives another kind of array once it is optimized, and all that reads it is then compiled again. */
function listOf(timesMs: readonly number[], partOf: (ms: number) => number): number[] {
  const list = new Array<number>(timesMs.length);
  for (let row = 0; row < list.length; row++) list[row] = partOf(timesMs[row]);
  return list;
}

/** A number that is equal for the times of one slot, and grows with time. */
const slotOf = (ms: number, bySecond: boolean): number =>
  Math.floor(ms / (bySecond ? 1000 : MS_PER_MINUTE));

/**
 * Whether a field's second value in one minute only repeats the first, `apartMs` away. Equal amounts
 * at two instants are two readings of a sum, and keeping one would halve it.
 */
function isRepeat(fn: RollupFunction, first: RowValue, second: RowValue, apartMs: number): boolean {
  return first === second && (apartMs === 0 || first === 0 || fn !== 'sum');
}

/**
 * What to do with a field's further value in one slot, `apartMs` after the one before. Two values at
 * one instant contradict each other. A sum is not folded, because the rest of its slot may come in
 * another message, which would then replace it.
 */
export function secondValueVerdict(
  fn: RollupFunction,
  first: RowValue,
  second: RowValue,
  apartMs: number,
): 'repeat' | 'fold' | 'clash' {
  if (apartMs !== 0 && fn !== 'sum') return 'fold';
  return isRepeat(fn, first, second, apartMs) ? 'repeat' : 'clash';
}

export const ONE_A_SECOND =
  'the limit is one reading a second, so add them up before sending, or tell them apart with a stored tag';

export interface FaultSink {
  fault(fault: Fault, deviceId: string): void;
}

/** One series' readings in a message, in the order they came. */
export class RunBuilder {
  private timesMs: number[] | undefined;
  private values: RowValue[] | undefined;
  private ascending = true;

  /** With `bySecond`, each second gets a row of its own, and not each minute. */
  constructor(
    readonly series: Series,
    readonly bySecond: boolean,
  ) {}

  /** Copies `row`. */
  add(ms: number, row: readonly RowValue[]): void {
    if (this.timesMs && this.values) {
      const lastMs = this.timesMs[this.timesMs.length - 1];
      if (slotOf(ms, this.bySecond) <= slotOf(lastMs, this.bySecond)) this.ascending = false;
      this.timesMs.push(ms);
      for (let i = 0; i < row.length; i++) this.values.push(row[i]);
    } else {
      // Most runs have one row, and at a first `push` V8 would make room for seventeen.
      this.timesMs = [ms];
      this.values = row.slice();
    }
  }

  /** Undefined if no value is left to store. */
  build(fields: readonly Field[], faults: FaultSink): Run | undefined {
    const { series, bySecond, timesMs, values } = this;
    if (!timesMs || !values) return undefined;
    if (timesMs.length === 1) {
      const seconds = bySecond ? ONE_SECOND[secondOf(timesMs[0])] : undefined;
      return { series, minutes: listOfMinute(minuteOf(timesMs[0])), values, seconds };
    }
    const rows = this.ascending
      ? { timesMs, values }
      : mergeSlots(this, timesMs, values, fields, faults);
    if (rows.timesMs.length === 0) return undefined;
    return {
      series,
      minutes: listOf(rows.timesMs, minuteOf),
      // A run may be held for long, and a copy sheds the room that `push` left spare.
      values: rows.values.slice(),
      seconds: bySecond ? listOf(rows.timesMs, secondOf) : undefined,
    };
  }
}

/** Sorts the readings, and makes one row of those that share a slot. */
function mergeSlots(
  { series, bySecond }: RunBuilder,
  timesMs: readonly number[],
  values: readonly RowValue[],
  fields: readonly Field[],
  faults: FaultSink,
): { timesMs: number[]; values: RowValue[] } {
  const order = timesMs.map((_, index) => index).sort((a, b) => timesMs[a] - timesMs[b]);
  const width = fields.length;

  /** Folds a field's values among `order[from..to)`. It gives NaN if there are none, or if they clash. */
  const foldedValue = (column: number, from: number, to: number): RowValue => {
    const field = fields[column];
    const shown = (value: RowValue): string => quote(fromRowValue(field, value));
    const distinct: RowValue[] = [];
    let lastMs = 0;
    for (let i = from; i < to; i++) {
      const value = values[order[i] * width + column];
      const ms = timesMs[order[i]];
      if (Number.isNaN(value)) continue;
      const last = distinct.at(-1);
      const verdict =
        last === undefined ? 'fold' : secondValueVerdict(field.fn, last, value, ms - lastMs);
      if (verdict === 'clash') {
        const remedy =
          ms === lastMs
            ? 'send one of them, or tell them apart with a stored tag'
            : bySecond
              ? ONE_A_SECOND
              : 'set JOURNAL=auto to add up the readings of a minute, or tell them apart with a stored tag';
        const slot = `${bySecond ? 'one second of ' : ''}the minute ${formatMinute(minuteOf(ms))}`;
        faults.fault(
          {
            reason: 'duplicate-minute',
            detail: `device ${quote(series.deviceId)} has two readings of ${field.name} in ${slot}, ${shown(last ?? NaN)} and ${shown(value)}, so neither is stored; ${remedy}`,
          },
          series.deviceId,
        );
        return NaN;
      }
      if (verdict === 'fold') distinct.push(value);
      lastMs = ms;
    }
    const folded = foldMinute(field, distinct);
    if (folded !== Infinity) return folded;
    faults.fault(
      {
        reason: 'bad-value',
        detail: `the readings of ${field.name} in one minute are too large to average; use a larger unit`,
      },
      series.deviceId,
    );
    return NaN;
  };

  const merged = { timesMs: [] as number[], values: [] as RowValue[] };
  for (let from = 0, to = 0; from < order.length; from = to) {
    const slot = slotOf(timesMs[order[from]], bySecond);
    while (to < order.length && slotOf(timesMs[order[to]], bySecond) === slot) to++;
    let empty = true;
    for (let column = 0; column < width; column++) {
      const value = foldedValue(column, from, to);
      merged.values.push(value);
      empty &&= Number.isNaN(value);
    }
    if (empty) merged.values.length -= width;
    else merged.timesMs.push(timesMs[order[from]]);
  }
  return merged;
}
