import { type Layout, readsZero } from '#readings';
import type { Hint } from './booking';
import type { MeterEventKind } from './meter-event';
import { PaceWatch } from './pace';
import type { RegisterNotes } from '../cache/register-notes';
import type { WindowRows } from './registers';
import { exceedsMax, judgesFalls, movement } from './steps';

/** A step that is out of the ordinary, by its two readings alone. */
export interface OddStep extends Hint {
  /** Undefined for a fall that only its context can explain. */
  readonly kind: MeterEventKind | undefined;
}

/** Adds one register's odd steps in a window to `odd`, and those that may be surges to `notes`. */
export function scanWindow(
  layout: Layout,
  field: number,
  { rows: { minutes, values }, from, to, previous }: WindowRows,
  notes: RegisterNotes,
  odd: OddStep[],
): void {
  const options = layout.fields[field];
  const zeroCounts = readsZero(options);
  const pace = (notes.paces[field] ??= new PaceWatch());
  let lastMinute = previous?.[field]?.minute ?? NaN;
  let last = previous?.[field]?.value ?? NaN;
  for (let row = from; row < to; row++) {
    const value = values[row * layout.fields.length + field];
    if (Number.isNaN(value) || (value === 0 && !zeroCounts)) continue;
    const minute = minutes[row];
    const length = minute - lastMinute;
    const amount = movement(options, last, value);
    const level = value < last && !options.mode ? last : 0;
    if (amount === 0 || Number.isNaN(amount)) {
      // The register stood still, or this is its first reading.
    } else if (length > layout.registerGapMinutes) {
      odd.push({ field, minute, level, kind: 'gap' });
    } else if (level !== 0) {
      odd.push({ field, minute, level, kind: judgesFalls(options) ? undefined : 'counter' });
    } else if (exceedsMax(options, amount, length)) {
      odd.push({ field, minute, level, kind: 'above-max' });
    } else if (!options.max) {
      const suspect = pace.add(minute, Math.abs(amount), length, last);
      if (suspect !== undefined) (notes.suspects ??= new Set()).add(suspect);
    }
    lastMinute = minute;
    last = value;
  }
}

/** Whether a register rises in a window to a level that it once fell from, which may end a dip. */
export function regains(
  field: number,
  { rows: { minutes, values }, from, to, previous }: WindowRows,
  falls: readonly Hint[],
): boolean {
  const width = values.length / minutes.length;
  let [lowest, highest] = [previous?.[field]?.value ?? Infinity, -Infinity];
  for (let row = from; row < to; row++) {
    const value = values[row * width + field];
    if (value) [lowest, highest] = [Math.min(lowest, value), Math.max(highest, value)];
  }
  return falls.some(({ level }) => lowest < level && level <= highest);
}
