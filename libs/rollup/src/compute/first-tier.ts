import { type Layout, lowerBound, type Rows, type Run, Windows } from '#readings';
import { bookedIn, type Booking, type BookingOptions, bookRegisters } from '#registers';
import { rollUp } from './functions';
import { sortedUnique } from '../cache/touched';

/**
 * Adds one window of the first tier to `rollups`, unless it has neither a minute nor a step. A
 * step is booked before its reading, so a window may have a rollup and no samples.
 */
export function addWindow(
  layout: Layout,
  minutes: Rows,
  { steps }: Booking,
  start: number,
  end: number,
  rollups: Run,
): void {
  const from = lowerBound(minutes.minutes, start);
  const to = lowerBound(minutes.minutes, end);
  const values = rollUp(layout, 1, { rows: minutes, from, to });
  let isEmpty = from === to;
  steps.forEach((own, field) => {
    const booked = bookedIn(own, start, end);
    if (Number.isNaN(booked)) return;
    const limit = layout.fields[field].int ? Number.MAX_SAFE_INTEGER : Number.MAX_VALUE;
    values[field] = Math.abs(booked) > limit ? Infinity : booked;
    isEmpty = false;
  });
  if (isEmpty) return;
  rollups.minutes.push(start);
  for (const value of values) rollups.values.push(value);
}

/**
 * All the first tier's rollups of one series in a period of whole windows, and its registers'
 * booking. With registers, `minutes` must hold what `bookRegisters` needs.
 */
export function rollUpMinutes(
  layout: Layout,
  minutes: Run,
  options: BookingOptions = {},
): { rollups: Run; booking: Booking } {
  const { from = -Infinity, to = Infinity } = options.period ?? {};
  const windows = new Windows(layout.resolutions[1].minutes, layout.zone);
  const booking = bookRegisters(layout, minutes, options);
  const starts = [minutes, ...booking.steps]
    .flatMap((rows) => rows?.minutes ?? [])
    .filter((minute) => minute >= from && minute < to)
    .map((minute) => windows.start(minute));
  const rollups: Run = { series: minutes.series, minutes: [], values: [] };
  for (const start of sortedUnique(starts)) {
    addWindow(layout, minutes, booking, start, windows.end(start), rollups);
  }
  return { rollups, booking };
}
