import { formatMinute, parseBoundary } from './boundary';
import { Zone } from './zone';

const paris = new Zone('Europe/Paris');

it.each([
  ['2026-07-01', undefined, '2026-07-01T00:00:00Z'],
  [' 2026-07-01 ', 'Europe/Paris', '2026-06-30T22:00:00Z'],
  ['2026-07-01 10:05', 'Europe/Paris', '2026-07-01T08:05:00Z'],
  ['2026-07-01t10:05:00.000z', 'Europe/Paris', '2026-07-01T10:05:00Z'],
  ['2026-07-01T10:05-0330', undefined, '2026-07-01T13:35:00Z'],
  ['2026-09-06', 'America/Santiago', '2026-09-06T04:00:00Z'],
  ['2026-11-01', 'America/Havana', '2026-11-01T04:00:00Z'],
])('reads the boundary %j in %s', (text, zone, utc) => {
  expect(formatMinute(parseBoundary(text, zone ? new Zone(zone) : undefined))).toBe(utc);
});

it.each([
  ['2026-02-30', 'not a date'],
  ['1/7/2026', 'not a date'],
  ['2026-07-01T10:05:30', 'whole minute'],
  ['2026-07-01T10:05+25:00', 'not an offset'],
  ['2026-03-29T02:30', 'does not occur'],
  ['2026-10-25T02:30', 'occurs twice'],
])('refuses the boundary %j', (text, why) => {
  expect(() => parseBoundary(text, paris)).toThrow(why);
});

it.each([
  ['Europe/Paris', '2026-10-25T02:30:00+02:00'],
  ['Europe/Paris', '2026-10-25T02:30:00+01:00'],
  ['America/St_Johns', '2026-01-01T00:00:00-03:30'],
])('writes a minute in %s as %s, and reads it back', (name, text) => {
  const zone = new Zone(name);
  expect(formatMinute(parseBoundary(text, zone), zone)).toBe(text);
});
