import type { Fault } from '../model/fault';
import type { JournalMode } from '../model/layout';
import { quote } from '../model/quote';
import { markedInstantsOf, type TimestampMarks } from '../time/marks';
import {
  dayMs,
  epochMs,
  offsetMsOf,
  parseEpoch,
  parseTime,
  timeOfDayMs,
  type WrittenTime,
} from '../time/parser';
import { MS_PER_MINUTE, type Zone } from '../time/zone';

const ISO_8601 =
  /^(?<year>\d{4})-?(?<month>\d\d)-?(?<day>\d\d)(?:[T ](?<hour>\d\d)(?::?(?<minute>\d\d)(?::?(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?)? ?(?:(?<utc>Z|UTC)|(?<sign>[+-])(?<offsetHours>\d\d)(?::?(?<offsetMinutes>\d\d))?)?)?$/i;

export const EARLIEST_MS = Date.UTC(2000, 0, 1);

/** Whether a reading of this time is taken from a message that was published at `publishedAtMs`. */
export const isPlausible = (ms: number, publishedAtMs: number): boolean =>
  ms >= EARLIEST_MS && ms <= publishedAtMs + 60 * MS_PER_MINUTE;

const UNSET_BEFORE_MS = Date.UTC(2001, 0, 1);

/** A clock that loses power starts again at 1970 or 2000, and runs on from there until it is set. */
export const isLikelyUnset = (ms: number): boolean => ms < UNSET_BEFORE_MS;

/**
 * How much earlier than its timestamp a reading is stored. One that closes its interval moves back
 * by a minute, or by a second with `JOURNAL=1s`.
 */
export function shiftMsOf(marks: TimestampMarks | undefined, journal?: JournalMode): number {
  if (marks !== 'end') return 0;
  return journal === '1s' ? 1000 : MS_PER_MINUTE;
}

const WALL_LENGTH = '2026-07-01T10:05:00'.length;
const [SPACE, PLUS, DASH, DOT, ZERO, COLON, LETTER_T, LETTER_Z] = Buffer.from(' +-.0:TZ');

/**
 * The epoch ms of a reading's `timestamp`: ISO 8601, or epoch seconds, ms, µs or ns as a number or
 * in digits. A time with no offset is local to `zone`. Whether the time is plausible is not judged.
 */
export function parseTimestamp(
  value: unknown,
  zone: Zone | undefined,
  marks?: TimestampMarks,
): number | Fault {
  if (typeof value === 'number' && Number.isFinite(value)) return epochMs(value);
  if (typeof value !== 'string') return malformed(value);
  // The commonest spelling is read by hand, as a pattern would double the cost of a reading.
  const wallMs = commonWallMs(value);
  if (value.length === WALL_LENGTH && !Number.isNaN(wallMs)) {
    return soleInstant(value, { wallMs, offsetMs: undefined }, zone, marks);
  }
  const ms = Number.isNaN(wallMs) ? (parseEpoch(value) ?? NaN) : wallMs + commonEndingMs(value);
  if (!Number.isNaN(ms)) return ms;
  const time = parseTime(value, ISO_8601);
  if (time) return soleInstant(value, time, zone, marks);
  if (!ISO_8601.test(value)) return malformed(value);
  return refused(value, "is not a time on the calendar; correct the sender's date format");
}

/** A text's leading `2026-07-01T10:05:00`, as if it were UTC. NaN for anything else. */
function commonWallMs(text: string): number {
  if (
    text.length < WALL_LENGTH ||
    text.charCodeAt(4) !== DASH ||
    text.charCodeAt(7) !== DASH ||
    (text.charCodeAt(10) !== LETTER_T && text.charCodeAt(10) !== SPACE) ||
    text.charCodeAt(13) !== COLON ||
    text.charCodeAt(16) !== COLON
  ) {
    return NaN;
  }
  const year = twoDigits(text, 0) * 100 + twoDigits(text, 2);
  return (
    dayMs(year, twoDigits(text, 5), twoDigits(text, 8)) +
    timeOfDayMs(twoDigits(text, 11), twoDigits(text, 14), twoDigits(text, 17))
  );
}

/** What follows the seconds adds to them: a fraction or none, then `Z` or `+02:00`. Otherwise NaN. */
function commonEndingMs(text: string): number {
  let at = WALL_LENGTH;
  let ms = 0;
  if (text.length > at + 4 && text.charCodeAt(at) === DOT) {
    // The pairs overlap, so that all three digits are checked.
    ms = Math.floor(twoDigits(text, at + 1) / 10) * 100 + twoDigits(text, at + 2);
    at += 4;
    while (twoDigits(text, at - 1) >= 0) at++;
  }
  if (text.length === at + 1) return text.charCodeAt(at) === LETTER_Z ? ms : NaN;
  if (text.length !== at + 6 || text.charCodeAt(at + 3) !== COLON) return NaN;
  const mark = text.charCodeAt(at);
  const sign = mark === PLUS ? 1 : mark === DASH ? -1 : NaN;
  return ms - sign * offsetMsOf(twoDigits(text, at + 1), twoDigits(text, at + 4));
}

function twoDigits(text: string, at: number): number {
  const tens = text.charCodeAt(at) - ZERO;
  const ones = text.charCodeAt(at + 1) - ZERO;
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : NaN;
}

function soleInstant(
  text: string,
  time: WrittenTime,
  zone: Zone | undefined,
  marks: TimestampMarks | undefined,
): number | Fault {
  const instants = markedInstantsOf(time, zone, marks);
  if (instants.length === 1) return instants[0];
  if (!zone) {
    return refused(text, 'has no offset; send one, such as Z or +02:00, or set TIME_ZONE');
  }
  return refused(
    text,
    instants.length === 0
      ? `does not occur in ${zone.name}, as the clocks skip it; send an offset, or check TIME_ZONE`
      : `occurs twice in ${zone.name}, as the clocks go back; send an offset or an epoch time`,
  );
}

function malformed(value: unknown): Fault {
  return {
    reason: 'bad-timestamp',
    detail: `timestamp is ${quote(value)}; send ISO 8601, such as 2026-07-01T10:05:00Z, or epoch seconds, ms, µs or ns`,
  };
}

function refused(text: string, why: string): Fault {
  return { reason: 'bad-timestamp', detail: `timestamp ${quote(text)} ${why}` };
}
