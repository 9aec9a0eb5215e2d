import { MS_PER_MINUTE, type Zone } from './zone';

/** A time as it was written. `wallMs` counts its digits as if they were UTC. */
export interface WrittenTime {
  readonly wallMs: number;
  /** How far it is ahead of UTC. Undefined for a local time. */
  readonly offsetMs: number | undefined;
}

const EPOCH = /^(\d{1,19})(?:\.(\d+))?$/;

/**
 * Reads a time in one spelling: a pattern with any of the named groups that are used below.
 * Undefined if the text does not match, or is not on the calendar.
 */
export function parseTime(text: string, spelling: RegExp): WrittenTime | undefined {
  const parts: Partial<Record<string, string>> | undefined = spelling.exec(text)?.groups;
  if (!parts) return undefined;
  const { year = 1970, month = 1, day = 1, hour = 0, minute = 0, second = 0, half } = parts;
  const { fraction, utc, sign, offsetHours = 0, offsetMinutes = 0 } = parts;
  if (half && +hour > 12) return undefined;
  const hours = half ? (+hour % 12) + (/p/i.test(half) ? 12 : 0) : +hour;
  const wallMs =
    dayMs(+year, +month, +day) + timeOfDayMs(hours, +minute, +second) + fractionMs(fraction);
  const offsetMs = (sign === '-' ? -1 : 1) * offsetMsOf(+offsetHours, +offsetMinutes);
  if (Number.isNaN(wallMs + offsetMs)) return undefined;
  return { wallMs, offsetMs: (utc ?? sign) ? offsetMs : undefined };
}

/** The epoch ms of an epoch in seconds, ms, µs or ns, which cannot be confused from 1973 to 5138. */
export function epochMs(epoch: number): number {
  if (epoch < 1e11) return Math.floor(epoch * 1000);
  if (epoch < 1e14) return Math.floor(epoch);
  return Math.floor(epoch / (epoch < 1e17 ? 1e3 : 1e6));
}

/** Like `epochMs`, from digits. Undefined for any other text. */
export function parseEpoch(text: string): number | undefined {
  const match = EPOCH.exec(text);
  if (!match) return undefined;
  // A double cannot hold ns, and rounding them could move a reading into the next minute.
  if (match[1].length > 17) return Number(match[1].slice(0, -6));
  const whole = Number(match[1]);
  return epochMs(whole) + (whole < 1e11 ? fractionMs(match[2]) : 0);
}

/** The epoch ms, ascending, that a time can mean. A local time with no zone means none. */
export function instantsOf({ wallMs, offsetMs }: WrittenTime, zone: Zone | undefined): number[] {
  if (offsetMs !== undefined) return [wallMs - offsetMs];
  const wallMinute = Math.floor(wallMs / MS_PER_MINUTE);
  const minutes = zone?.instantsOf(wallMinute) ?? [];
  return minutes.map((minute) => wallMs + (minute - wallMinute) * MS_PER_MINUTE);
}

/** Readings come a day at a time, so one remembered day saves nearly all the calendar's work. */
const lastDay = { date: NaN, ms: NaN };

/** The start of a day as if it were UTC, or NaN if there is no such day. */
export function dayMs(year: number, month: number, day: number): number {
  const date = year * 10_000 + month * 100 + day;
  if (date !== lastDay.date) {
    const start = new Date(0);
    start.setUTCFullYear(year, month - 1, day);
    lastDay.date = date;
    // Date rolls 30 February over into March.
    lastDay.ms = start.getUTCMonth() === month - 1 ? start.getTime() : NaN;
  }
  return lastDay.ms;
}

/** 24:00 is the end of the day, and a leap second stays in its minute. */
export function timeOfDayMs(hour: number, minute: number, second: number): number {
  const valid = hour < 24 ? minute < 60 && second <= 60 : hour === 24 && minute + second === 0;
  return valid ? ((hour * 60 + minute) * 60 + Math.min(second, 59)) * 1000 : NaN;
}

export const offsetMsOf = (hours: number, minutes: number): number =>
  hours < 24 && minutes < 60 ? (hours * 60 + minutes) * MS_PER_MINUTE : NaN;

const fractionMs = (digits: string | undefined): number =>
  digits === undefined ? 0 : Number(digits.slice(0, 3).padEnd(3, '0'));
