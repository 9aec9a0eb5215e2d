// What the manual says a minute is, given its readings. It shares no code with the libraries.
import type { Field, JournalMode } from '#readings';
import { FOLD } from './oracle';

/** One version of one field's reading. `delay` is how many seconds after its stamp it was published. */
export interface Version {
  readonly second: number;
  readonly delay: number;
  readonly value: number;
}

export function expectedMinute(
  mode: JournalMode,
  { fn, int }: Field,
  versions: readonly Version[],
): number {
  const sendings: Version[][] = [];
  for (const version of versions.toSorted((a, b) => a.delay - b.delay)) {
    const last = sendings.at(-1);
    if (last && (mode !== 'auto' || version.delay - last.at(-1)!.delay <= 60)) last.push(version);
    else sendings.push([version]);
  }
  const held = new Map<number, number>();
  for (const sending of sendings) {
    const isLone = sending.every(({ second }) => second === sending[0].second);
    const isTotal = sending[0].second === 0 && sending.at(-1)!.delay > 600;
    if (isLone && (isTotal || held.size === 1)) held.clear();
    for (const { second, value } of sending) held.set(second, value);
  }
  const values = [...held].sort(([a], [b]) => a - b).map(([, value]) => value);
  if (values.length === 0) return NaN;
  const isRunningTotal = !['sum', 'mean', 'min', 'max'].includes(fn);
  const value = FOLD[isRunningTotal ? 'last' : fn](values);
  return int ? Math.round(value) : value;
}
