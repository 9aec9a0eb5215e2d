import type { Layout, Rows, Windows } from '#readings';
import { isEqual, pairWindows, rowAt, type StoredSeries } from '#usage';
import type { WindowFinding } from './findings';

interface Rules {
  readonly layout: Layout;
  readonly windows: readonly Windows[];
  readonly horizons: readonly number[];
  readonly closedBefore: number;
}

/**
 * Compares a series' minutes with those that its journal gives, and also returns the minutes as a
 * repair would leave them. A minute or a field that the journal lacks was stored before the journal
 * was switched on, and is no difference.
 */
export function checkMinutes(
  { layout, windows, horizons, closedBefore }: Rules,
  { series, tiers, journalMinutes }: StoredSeries,
): { findings: WindowFinding[]; repaired: Rows } {
  const minutes = tiers[0] ?? { minutes: [], values: [] };
  if (!journalMinutes) return { findings: [], repaired: minutes };
  const findings: WindowFinding[] = [];
  const repaired: Rows = { minutes: [], values: [] };
  for (const { minute, stored, from, to } of pairWindows(windows[0], journalMinutes, minutes)) {
    const given = to > from && minute >= horizons[0] ? rowAt(journalMinutes, from) : undefined;
    const expected =
      given?.map((value, field) => (Number.isNaN(value) && stored ? stored[field] : value)) ??
      stored;
    if (!expected) continue;
    const isRight =
      stored && layout.fields.every(({ int }, at) => isEqual(stored[at], expected[at], int));
    const held = minute < closedBefore ? 'closed' : undefined;
    if (!isRight) {
      const kind = stored ? 'wrong-minute' : 'missing-minute';
      findings.push({ kind, series, tier: 0, minute, stored, expected, held });
    }
    const row = isRight || held ? stored : expected;
    if (!row) continue;
    repaired.minutes.push(minute);
    repaired.values.push(...row);
  }
  return { findings, repaired };
}
