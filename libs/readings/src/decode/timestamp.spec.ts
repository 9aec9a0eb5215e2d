import fc from 'fast-check';
import { parseTimestamp } from './timestamp';
import { Zone } from '../time/zone';

const MS = Date.UTC(2026, 6, 1, 10, 5);
const paris = new Zone('Europe/Paris');
const refusal = (why: string) => ({
  reason: 'bad-timestamp',
  detail: expect.stringContaining(why),
});

it.each([
  [MS / 1000, 0],
  [MS / 1000 + 0.5, 500],
  [MS, 0],
  [MS * 1e3, 0],
  [MS * 1e6, 0],
  [`${MS / 1000}`, 0],
  [`${MS - 1}999`, -1],
  [`${MS - 1}999999`, -1],
  ['2026-07-01T10:05:00Z', 0],
  ['2026-07-01T10:05:59.999999999Z', 59_999],
  ['2026-07-01T12:05:00.123456+02:00', 123],
  [`${MS / 1000}.001`, 1],
  ['2026-07-01t10:05:00,5z', 500],
  ['2026-07-01T15:50:00+05:45', 0],
  ['2026-07-01 06:35:00 -0330', 0],
  ['2026-07-01T19:05+09', 0],
  ['2026-07-01 10:05:00 UTC', 0],
  ['20260701T100500Z', 0],
  ['2026-07-01T10:05:60Z', 59_000],
  ['2026-06-30T24:00:00-10:05', 0],
  ['2026-07-01T12:05:07', 7000],
])('reads %j', (value, afterMs) => expect(parseTimestamp(value, paris)).toBe(MS + afterMs));

it('agrees with Date on any ISO time', () => {
  const dates = fc.date({ min: new Date(0), max: new Date('2200'), noInvalidDate: true });
  const endings = fc.constantFrom('Z', '+02:00', '-09:30', '+0545');
  const property = fc.property(
    dates,
    fc.constantFrom(16, 19, 21, 23),
    endings,
    (date, cut, end) => {
      const text = date.toISOString().slice(0, cut) + end;
      expect(parseTimestamp(text, undefined)).toBe(Date.parse(text));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

it.each([
  '2026-02-29T00:00:00Z',
  '2026-13-01T00:00:00Z',
  '2026-07-00T00:00:00Z',
  '2026-07-01T24:01:00Z',
  '2026-07-01T10:60:00Z',
  '2026-07-01T10:05:00+25:00',
])('refuses %s, which is not on the calendar', (text) => {
  expect(parseTimestamp(text, paris)).toEqual(refusal('calendar'));
});

it.each([[''], ['01/07/2026 10:05'], ['2026-07-01T10:05:00.0x0Z'], [null], [true], [Infinity]])(
  'refuses %j, and says what to send',
  (value) => expect(parseTimestamp(value, paris)).toEqual(refusal('send ISO 8601')),
);

it('refuses a local time that it cannot place', () => {
  expect(parseTimestamp('2026-07-01T10:05:00', undefined)).toEqual(refusal('set TIME_ZONE'));
  expect(parseTimestamp('2026-03-29T02:30:00', paris)).toEqual(refusal('does not occur'));
  expect(parseTimestamp('2026-10-25T02:30:00', paris)).toEqual(refusal('occurs twice'));
});
