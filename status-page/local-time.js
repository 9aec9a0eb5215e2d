// The worker writes each time in its own zone, as 2026-07-01T10:05:00+02:00. So the first 16
// characters are the local time, which is also how a query and a date field take one.

const MS_PER_MINUTE = 60_000;
export const MINUTES_PER_DAY = 1440;

const day = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeZone: 'UTC' });

/** A date or a time without its offset, as a date field holds it. */
export const local = (time) => (time.length === 10 ? `${time}T00:00` : time.slice(0, 16));
const localMs = (time) => Date.parse(`${local(time)}Z`);

/** The start of a day is written as its date, which also holds where the clocks skip midnight. */
export const short = (time) => time.replace(/T00:00$/, '');
export const later = (time, minutes) =>
  short(new Date(localMs(time) + minutes * MS_PER_MINUTE).toISOString().slice(0, 16));
export const minutesBetween = (from, to) => (localMs(to) - localMs(from)) / MS_PER_MINUTE;

export function monthStart(date, monthsLater) {
  const [year, month] = date.split('-').map(Number);
  return new Date(Date.UTC(year, month - 1 + monthsLater)).toISOString().slice(0, 10);
}

/** Swedish dates are written as ISO 8601 has them. */
export const todayIn = (timeZone) => new Date().toLocaleDateString('sv', { timeZone });

export const dateText = (time) => day.format(localMs(time));
export const timeText = (time) => `${dateText(time)}, ${local(time).slice(11)}`;

export function spanText({ from, to }) {
  const [start, end] = [local(from), local(to)];
  if (start.endsWith('T00:00') && end.endsWith('T00:00')) {
    return day.formatRange(localMs(from), Math.max(localMs(from), localMs(to) - 1));
  }
  return `${timeText(from)} to ${dateText(from) === dateText(to) ? end.slice(11) : timeText(to)}`;
}
