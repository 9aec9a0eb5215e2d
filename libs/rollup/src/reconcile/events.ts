import { decodeEvents, isRegister, type MeterEvent } from '#readings';
import { bookedAt } from '#registers';
import type { LostMinutes } from './lost-minutes';
import type { EventFinding, Rules, StoredSeries } from './model';
import { eventChanges } from '../compute/findings';

/**
 * Compares a series' stored events with those that its registers and its journal give. `leftStarts`
 * are those of the first tier's windows that stay as they are, although they may be wrong.
 */
export function eventFindings(
  rules: Rules,
  { series, events: rows, journal }: StoredSeries,
  ofRegisters: readonly MeterEvent[],
  lost: LostMinutes,
  leftStarts: ReadonlySet<number>,
): EventFinding[] {
  const { layout, range, horizons, closedBefore, meaningFrom, bookingFrom } = rules;
  const { fields } = layout;
  /** Whether an event's reading counts in the range, and in a window that may be written. */
  const isJudged = ({ kind, field, minute }: MeterEvent): boolean => {
    const isStep = kind !== 'closed' && isRegister(fields[field]);
    const at = isStep ? bookedAt(layout, minute, bookingFrom) : minute;
    return at >= Math.max(range.from, horizons[0], closedBefore, meaningFrom) && at < range.to;
  };
  /** An event is never changed or taken back by a judgement from fewer readings. */
  const isKept = ({ kind, field, minute, from, to }: MeterEvent): boolean => {
    if (kind === 'closed') return leftStarts.has(minute) || lost.isUnsure({ from, to });
    if (from < horizons[0]) return true;
    if (isRegister(fields[field])) return lost.isUnsure({ from, to });
    return !rules.changesMeaning && !journal?.minutes.minutes.includes(minute);
  };

  // No `closed` event is expected: one ends once its window is open and can be put right.
  const expected = [...ofRegisters, ...(journal?.events ?? [])].filter(isJudged);
  return eventChanges(rows ? decodeEvents(fields, rows).filter(isJudged) : [], expected)
    .filter(({ stored }) => !stored || !isKept(stored))
    .map((change) => {
      const kind = change.stored ? 'wrong-event' : 'missing-event';
      return { ...change, kind, series, tier: 'events' };
    });
}
