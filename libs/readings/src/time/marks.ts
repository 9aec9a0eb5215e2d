import { instantsOf, type WrittenTime } from './parser';
import { MS_PER_MINUTE, type Zone } from './zone';

/** Which edge of its interval a timestamp marks. */
export const TIMESTAMP_MARKS = ['start', 'end'] as const;
export type TimestampMarks = (typeof TIMESTAMP_MARKS)[number];

/**
 * The instants that a time can mean on the clock that ran until then. They differ from `instantsOf`
 * only where the clocks change: an interval can end at 02:00 on a day that skips from 02:00 to 03:00.
 */
export function closingInstantsOf(time: WrittenTime, zone: Zone | undefined): number[] {
  const justBefore = { ...time, wallMs: time.wallMs - MS_PER_MINUTE };
  return instantsOf(justBefore, zone).map((ms) => ms + MS_PER_MINUTE);
}

/** The instants, ascending, that a reading's timestamp can mean. They are not yet shifted. */
export function markedInstantsOf(
  time: WrittenTime,
  zone: Zone | undefined,
  marks: TimestampMarks | undefined,
): number[] {
  const instants = instantsOf(time, zone);
  return instants.length === 0 && marks === 'end' ? closingInstantsOf(time, zone) : instants;
}
