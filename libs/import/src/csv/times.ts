import dayjs from 'dayjs';
import customParseFormat from 'dayjs/plugin/customParseFormat';
import utc from 'dayjs/plugin/utc';
import { UsageError } from '#common';
import { parseEpoch, parseTime, type WrittenTime } from '#readings';
import { memoized } from '../files/memoized';

dayjs.extend(customParseFormat);
dayjs.extend(utc);

export type DateOrder = 'day-first' | 'month-first';
/** Where a time is joined from two cells, those may be given too, which saves parting it again. */
export type TimeParser = (text: string, date?: string, clock?: string) => WrittenTime | undefined;

export const YEAR_LAST = /^(\d\d?)([-/.])(\d\d?)\2(\d{4})(?!\d)(.*)/;

/** The spellings that exports use, for `parseTime`. */
const SPELLINGS = {
  clock:
    /^(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?\s*(?:(?<half>[ap])\.?\s?m\.?)?\s*(?<utc>z|utc|gmt)?(?:(?<sign>[+-])(?<offsetHours>1[0-4]|0?\d):?(?<offsetMinutes>\d\d)?)?$/i,
  'year-first': /^(?<year>\d{4})[-/.年년] ?(?<month>\d\d?)[-/.月월] ?(?<day>\d\d?)[.日일]?$/,
  // As epochs, these would all be before 2000. Ten digits could be either, and are left to be epochs.
  compact:
    /^(?<year>20\d\d)(?<month>\d\d)(?<day>\d\d)(?:[T _-]?(?<hour>\d\d)(?<minute>\d\d)(?<second>\d\d)?(?:(?<utc>Z)|(?<sign>[+-])(?<offsetHours>\d\d):?(?<offsetMinutes>\d\d)?)?)?$/i,
  'day-first': /^(?<day>\d\d?)[-/.](?<month>\d\d?)[-/.](?<year>\d{4})$/,
  'month-first': /^(?<month>\d\d?)[-/.](?<day>\d\d?)[-/.](?<year>\d{4})$/,
};

/** The words for AM and PM in English, Korean, Japanese, Chinese, Greek, Turkish, Vietnamese and Arabic. */
const AM = 'AM|오전|午前|上午|π\\.?μ\\.?|ÖÖ|SA|ص';
const PM = 'PM|오후|午後|下午|μ\\.?μ\\.?|ÖS|CH|م';
const HALF_OF_DAY = new RegExp(`\\s*(?:(${AM})|${PM})\\s*`);
/** A time of day begins at its hour, or at a word for AM or PM that comes before the hour. */
const CLOCK_START = new RegExp(`(?:(?:${AM}|${PM})\\s*)?\\d\\d?:\\d\\d`);

/** A number of under nine digits is more likely a compact date, or a spreadsheet's count of days. */
const epochParser: TimeParser = (text) => {
  const wallMs = /^[1-9]\d{8}/.test(text) ? parseEpoch(text.replace(',', '.')) : undefined;
  return wallMs === undefined ? undefined : { wallMs, offsetMs: 0 };
};

const MONTH_NAME_FORMATS = [
  'D MMM YYYY',
  'D-MMM-YYYY',
  'D MMMM YYYY',
  'MMM D, YYYY',
  'MMMM D, YYYY',
];

/** Gives the order that a date proves, as 13/02/2026 does and 01/02/2026 does not. */
export function orderProvedBy(text: string): DateOrder | undefined {
  const match = YEAR_LAST.exec(text);
  if (!match || Number(match[1]) > 12 === Number(match[3]) > 12) return undefined;
  return Number(match[1]) > 12 ? 'day-first' : 'month-first';
}

function parseClock(text: string): WrittenTime | undefined {
  const word = HALF_OF_DAY.exec(text);
  const half = word?.[1] ? 'AM' : 'PM';
  const english = word ? text.replace(word[0], '').replace(/^[\d:.,]+/, `$&${half}`) : text;
  return parseTime(english, SPELLINGS.clock);
}

/**
 * Reads the date and the time of day apart, and each only once, since a file repeats both. A time
 * that cannot be read in this way is left to `parseWhole`.
 */
function inTwoParts(parseDate: TimeParser, parseWhole: TimeParser): TimeParser {
  const dateOf = memoized((text: string) => parseDate(text.trim()));
  const clockOf = memoized(parseClock);
  function join(dateText: string, clockText: string): WrittenTime | undefined {
    const date = dateOf(dateText);
    const clock = date && clockOf(clockText);
    return clock && { wallMs: date.wallMs + clock.wallMs, offsetMs: clock.offsetMs };
  }
  function parse(text: string): WrittenTime | undefined {
    const at = text.search(CLOCK_START);
    return (at > 0 ? join(text.slice(0, at), text.slice(at)) : undefined) ?? parseWhole(text);
  }
  // In a fleet's file many rows in turn have the same time.
  let last: { text: string; time: WrittenTime | undefined } | undefined;
  return (text, date, clock) => {
    const joined = date && clock ? join(date, clock) : undefined;
    if (joined) return joined;
    if (text !== last?.text) last = { text, time: parse(text) };
    return last.time;
  };
}

/** Reads times with no `--time-format`. With no known order, only a date like 03/03 is safe. */
export function plainParser(order: DateOrder | undefined): TimeParser {
  const named = MONTH_NAME_FORMATS.map(wholeParser);
  const parseDate: TimeParser = (text) => {
    const match = YEAR_LAST.exec(text);
    if (match) {
      const isSafe = order !== undefined || Number(match[1]) === Number(match[3]);
      return isSafe ? parseTime(text, SPELLINGS[order ?? 'day-first']) : undefined;
    }
    return (
      parseTime(text, SPELLINGS['year-first']) ??
      parseTime(text, SPELLINGS.compact) ??
      named.reduce((time, parse) => time ?? parse(text), epochParser(text))
    );
  };
  const beforeClock: TimeParser = (text) =>
    /\d{9}/.test(text) ? undefined : parseDate(text.replace(/(?<=\d)T$|,$/i, ''));
  return inTwoParts(beforeClock, parseDate);
}

const unpadded = (text: string): string => text.replace(/(?<!\d)0+(?=\d)/g, '').toLowerCase();

/** This is as strict as dayjs's strict mode, except that leading zeros may come and go. */
function strictMs(text: string, format: string): number | undefined {
  const loose = format.replace(/\[[^\]]*\]|D+|M+/g, (token) => token.replace(/^([DM])\1$/, '$1'));
  const titled = text.replace(/\p{L}{3,}/gu, (w) => w[0].toUpperCase() + w.slice(1).toLowerCase());
  const time = [dayjs.utc(text, format), dayjs.utc(titled, loose)].find(
    (parsed) => parsed.isValid() && unpadded(parsed.format(format)) === unpadded(text),
  );
  return time?.valueOf();
}

/** dayjs checks a time by writing it again, in UTC, so an offset has to be read apart. */
function wholeParser(format: string): TimeParser {
  const local = format.replace(/\s*Z+$/, '');
  return (text) => {
    const zone = local === format ? null : /\s*(Z|[+-]\d\d:?\d\d)$/.exec(text);
    const wallMs = strictMs(text.slice(0, zone?.index), local);
    const midnight = parseTime(`0:00${zone?.[1] ?? ''}`, SPELLINGS.clock);
    return wallMs === undefined ? undefined : midnight && { ...midnight, wallMs };
  };
}

/** Reads times in `--time-format`. A time of day with colons is never ambiguous, so it needs no tokens. */
export function formatParser(format: string): TimeParser {
  if (format === 'X' || format === 'x') return epochParser;
  const tokens = format.replace(/\[[^\]]*\]/g, '');
  if (!['YY', 'M', 'D'].every((token) => tokens.includes(token))) {
    throw new UsageError(
      `--time-format ${JSON.stringify(format)} needs a year, a month and a day in dayjs tokens, such as 'DD/MM/YYYY HH:mm:ss'`,
    );
  }
  const dateFormat = /^([^Aa]*?)\s*(?:[Aa]\s*)?[Hh]{1,2}:mm[^YMD]*$/.exec(format)?.[1];
  const parseWhole = memoized(wholeParser(format));
  return dateFormat === undefined ? parseWhole : inTwoParts(wholeParser(dateFormat), parseWhole);
}
