import dayjs from 'dayjs';
import customParseFormat from 'dayjs/plugin/customParseFormat';
import utc from 'dayjs/plugin/utc';
import { UsageError } from '#common';
import { parseEpoch, parseTime, type WrittenTime } from '#readings';

dayjs.extend(customParseFormat);
dayjs.extend(utc);

export type DateOrder = 'day-first' | 'month-first';
export type TimeParser = (text: string) => WrittenTime | undefined;

export const YEAR_LAST = /^(\d\d?)([-/.])(\d\d?)\2(\d{4})(?:(?:T|,?\s+)(.+))?$/i;

const CLOCK = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<utc>z|utc|gmt)?(?:(?<sign>[+-])(?<offsetHours>1[0-4]|0?\d):?(?<offsetMinutes>\d\d)?)?`;
const withClock = (date: RegExp): RegExp =>
  new RegExp(`^${date.source}(?:(?:T|,?\\s+)${CLOCK})?$`, 'i');

/** The spellings that exports use, for `parseTime`. */
const SPELLINGS = {
  clock: new RegExp(`^${CLOCK}$`, 'i'),
  'year-first': withClock(/(?<year>\d{4})[-/.] ?(?<month>\d\d?)[-/.] ?(?<day>\d\d?)\.?/),
  // As epochs, these would all be before 2000. Ten digits could be either, and are left to be epochs.
  compact:
    /^(?<year>20\d\d)(?<month>\d\d)(?<day>\d\d)(?:[T _-]?(?<hour>\d\d)(?<minute>\d\d)(?<second>\d\d)?(?:(?<utc>Z)|(?<sign>[+-])(?<offsetHours>\d\d):?(?<offsetMinutes>\d\d)?)?)?$/i,
  'compact-date': withClock(/(?<year>20\d\d)(?<month>\d\d)(?<day>\d\d)/),
  'day-first': withClock(/(?<day>\d\d?)[-/.](?<month>\d\d?)[-/.](?<year>\d{4})/),
  'month-first': withClock(/(?<month>\d\d?)[-/.](?<day>\d\d?)[-/.](?<year>\d{4})/),
};

/** A shorter number is more likely a compact date, or a spreadsheet's count of days. */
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
const REMEMBERED_DATES = 10_000;

/** The order that a date proves, as 13/02/2026 does and 01/02/2026 does not. */
export function orderProvedBy(text: string): DateOrder | undefined {
  const match = YEAR_LAST.exec(text);
  if (!match || Number(match[1]) > 12 === Number(match[3]) > 12) return undefined;
  return Number(match[1]) > 12 ? 'day-first' : 'month-first';
}

/** For times with no `--time-format`. With no known order, only a date like 03/03 is safe. */
export function plainParser(order: DateOrder | undefined): TimeParser {
  const named = MONTH_NAME_FORMATS.map((format) => formatParser(`${format} H:mm`));
  const parseOther: TimeParser = (text) =>
    parseTime(text, SPELLINGS.compact) ??
    parseTime(text, SPELLINGS['compact-date']) ??
    named.reduce((time, parse) => time ?? parse(text), epochParser(text));
  return (text) => {
    const match = YEAR_LAST.exec(text);
    if (!match) return parseTime(text, SPELLINGS['year-first']) ?? parseOther(text);
    const isSafe = order !== undefined || Number(match[1]) === Number(match[3]);
    return isSafe ? parseTime(text, SPELLINGS[order ?? 'day-first']) : undefined;
  };
}

const unpadded = (text: string): string => text.replace(/(?<!\d)0+(?=\d)/g, '').toLowerCase();

/** As strict as dayjs's strict mode, except that leading zeros may come and go. */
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

/**
 * For `--time-format`. dayjs takes tens of microseconds a call, so where the format ends in a time
 * of day with colons, which is never ambiguous, dayjs reads only the date, and each date once.
 */
export function formatParser(format: string): TimeParser {
  if (format === 'X' || format === 'x') return epochParser;
  const tokens = format.replace(/\[[^\]]*\]/g, '');
  if (!['YY', 'M', 'D'].every((token) => tokens.includes(token))) {
    throw new UsageError(
      `--time-format ${JSON.stringify(format)} needs a year, a month and a day in dayjs tokens, such as 'DD/MM/YYYY HH:mm:ss'`,
    );
  }
  const parseWhole = wholeParser(format);
  const dateFormat = /^([^Aa]*?)\s*[Hh]{1,2}:mm[^YMD]*$/.exec(format)?.[1];
  if (dateFormat === undefined) return parseWhole;
  const dates = new Map<string, number | undefined>();
  return (text) => {
    const clockAt = text.search(/\d\d?:\d\d/);
    const clock = parseTime(text.slice(clockAt), SPELLINGS.clock);
    if (!clock) return parseWhole(text);
    const date = text.slice(0, clockAt).trim();
    if (!dates.has(date)) {
      if (dates.size >= REMEMBERED_DATES) dates.clear();
      dates.set(date, strictMs(date, dateFormat));
    }
    const dayMs = dates.get(date);
    return dayMs === undefined ? undefined : { ...clock, wallMs: dayMs + clock.wallMs };
  };
}
