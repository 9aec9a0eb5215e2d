import { decodeEvents, isRegister, type MeterEvent } from '#readings';
import { bookedAt } from '#registers';
import type { LostMinutes } from './lost-minutes';
import type { EventFinding, Rules, StoredSeries } from './model';
import { eventChanges } from '../compute/findings';

/** The minute of the window that a reading of some field counts in. */
const countedAt = ({ layout, bookingFrom }: Rules, field: number, minute: number): number =>
  isRegister(layout.fields[field]) ? bookedAt(layout, minute, bookingFrom) : minute;

/** Whether a minute is in the range, and its window may be written. */
function isOpen({ range, horizons, closedBefore, meaningFrom }: Rules, minute: number): boolean {
  return (
    minute >= Math.max(range.from, horizons[0], closedBefore, meaningFrom) && minute < range.to
  );
}

/**
 * Compares a series' stored events with those that its registers and its journal give. `isLeft`
 * tells whether a window of the first tier stays as it is, although it may be wrong.
 */
export function eventFindings(
  rules: Rules,
  { series, events: rows, journal }: StoredSeries,
  ofRegisters: readonly MeterEvent[],
  lost: LostMinutes,
  isLeft: (windowStart: number) => boolean,
): EventFinding[] {
  const { fields } = rules.layout;
  const isJudged = ({ kind, field, minute }: MeterEvent): boolean =>
    isOpen(rules, kind === 'closed' ? minute : countedAt(rules, field, minute));
  /** An event is never changed or taken back by a judgement from fewer readings. */
  const isKept = ({ kind, field, minute, from, to }: MeterEvent): boolean => {
    if (kind === 'closed') return isLeft(minute) || lost.isUnsure({ from, to });
    if (isRegister(fields[field])) return from < rules.horizons[0] || lost.isUnsure({ from, to });
    if (from < rules.horizons[0]) return true;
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
