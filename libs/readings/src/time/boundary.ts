import { InputError } from '#common';
import { instantsOf, parseTime } from './parser';
import { MS_PER_MINUTE, type Zone } from './zone';

const WHOLE_MINUTE =
  /^(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)(?:[T ](?<hour>[01]\d|2[0-3]):(?<minute>\d\d)(?::00(?:\.0+)?)?\s?(?:(?<utc>Z)|(?<sign>[+-])(?<offsetHours>\d\d):?(?<offsetMinutes>\d\d))?)?$/i;

/**
 * The epoch minute of a boundary that an operator typed, such as `--from`. Without an offset it is
 * local to `zone`, or else UTC; a bare date is the start of that day. Throws an `InputError`.
 */
export function parseBoundary(text: string, zone: Zone | undefined, otherWays = ''): number {
  const time = parseTime(text.trim(), WHOLE_MINUTE);
  if (!time) throw new InputError(whyUnreadable(text.trim(), otherWays));
  if (!zone) return (time.wallMs - (time.offsetMs ?? 0)) / MS_PER_MINUTE;
  const isBareDate = !text.includes(':');
  let instants = instantsOf(time, zone);
  // Where the clocks skip midnight, the day starts at the first minute that exists.
  for (let late = 1; isBareDate && instants.length === 0; late++) {
    instants = instantsOf({ ...time, wallMs: time.wallMs + late * MS_PER_MINUTE }, zone);
  }
  if (isBareDate || instants.length === 1) return instants[0] / MS_PER_MINUTE;
  const how = instants.length === 0 ? 'does not occur' : 'occurs twice';
  throw new InputError(`${text} ${how} in ${zone.name}; add an offset, such as +01:00`);
}

function whyUnreadable(text: string, otherWays: string): string {
  const isTime = (mended: string): boolean => parseTime(mended, WHOLE_MINUTE) !== undefined;
  const offset = /[ +-]\d\d:?\d\d$/.exec(text)?.[0];
  if (offset && isTime(text.replace(offset, 'Z'))) {
    if (!offset.startsWith(' ')) return `${offset} is not an offset from UTC`;
    return `${JSON.stringify(text)} has a space for the sign of its offset; in a URL, write + as %2B`;
  }
  const date = /^\d{4}-\d\d-\d\d/.exec(text)?.[0];
  if (date && !isTime(date))
    return `${date} is not a date of the calendar; write year, month and day, as in 2026-07-31`;
  return `${JSON.stringify(text)} is not a date or a whole minute; write it as 2026-07-01, 2026-07-01T10:05 or 2026-07-01T10:05+02:00${otherWays}`;
}

/** ISO 8601, with the zone's offset if there is one. */
export function formatMinute(minute: number, zone?: Zone, second = 0): string {
  const offset = zone?.offsetAt(minute) ?? 0;
  const wall = new Date(Math.round((minute + offset) * MS_PER_MINUTE) + second * 1000)
    .toISOString()
    .slice(0, 19);
  if (offset === 0) return `${wall}Z`;
  const size = new Date(Math.abs(offset) * MS_PER_MINUTE).toISOString().slice(11, 16);
  return `${wall}${offset < 0 ? '-' : '+'}${size}`;
}

/**
 * Like `parseBoundary`, for an end of a range that is asked about. It also takes `today`,
 * `yesterday`, `this-month` and `last-month`, each of which means its start.
 */
export function parseEdge(text: string, zone: Zone | undefined, nowMs: number): number {
  const offset = zone?.offsetAt(Math.floor(nowMs / MS_PER_MINUTE)) ?? 0;
  const now = new Date(nowMs + offset * MS_PER_MINUTE);
  const [year, month, day] = [now.getUTCFullYear(), now.getUTCMonth(), now.getUTCDate()];
  const named = new Map([
    ['today', Date.UTC(year, month, day)],
    ['yesterday', Date.UTC(year, month, day - 1)],
    ['this-month', Date.UTC(year, month, 1)],
    ['last-month', Date.UTC(year, month - 1, 1)],
  ]).get(text.trim());
  return parseBoundary(
    named === undefined ? text : new Date(named).toISOString().slice(0, 10),
    zone,
    ', or give today, yesterday, this-month or last-month',
  );
}
