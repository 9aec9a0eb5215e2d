// Excursions can nest and chain without end, so time is cut into blocks, counted from the epoch. A
// block's readings are judged by those of that block and the two beside it, and by nothing else,
// except that a register which is seldom read always has its nearest readings to go by.
import {
  type Field,
  isRegister,
  type Layout,
  MINUTES_PER_DAY,
  readsZero,
  type RowValue,
} from '#readings';

/** From one epoch minute up to another. */
export interface Period {
  readonly from: number;
  readonly to: number;
}

/** So many readings on each side of a block count for it, however far off they are. */
export const NEIGHBOURS = 2;

const LONGEST_REACH_MINUTES = 7 * MINUTES_PER_DAY;

/** The indexes of the fields that are registers. */
export const registerFields = ({ fields }: Layout): number[] =>
  fields.flatMap((field, index) => (isRegister(field) ? [index] : []));

/** Whether a register's stored value is a reading. NaN is no value, and a 0 may be sent by mistake. */
export const isReading = (field: Field, value: RowValue): boolean =>
  value === 0 ? readsZero(field) : !Number.isNaN(value);

/** How many minutes an excursion can last, which is also the length of a block. */
export const reachOf = ({ registerGapMinutes }: Layout): number =>
  Math.min(registerGapMinutes, LONGEST_REACH_MINUTES);

/**
 * The minutes that decide what is booked in a period, along with each register's `NEIGHBOURS`
 * nearest readings beyond each end. They reach one to two weeks further on each side.
 */
export function contextOf(layout: Layout, { from, to }: Period): Period {
  const reach = reachOf(layout);
  // The reading at `to` is booked within the period.
  return { from: (Math.floor(from / reach) - 1) * reach, to: (Math.floor(to / reach) + 2) * reach };
}

/**
 * The minute in which the step to a reading is booked. That is the one before the reading's own, so
 * that the reading at midnight closes the old day. Under `TIMESTAMP_MARKS=end` the reading has been
 * moved there already. No step is moved to before `bookingFrom`, where a migration left the windows as they were.
 */
export const bookedAt = (layout: Layout, minute: number, bookingFrom = -Infinity): number =>
  layout.timestampMarks === 'end' || minute <= bookingFrom ? minute : minute - 1;
