import { Zone } from './zone';

const minute = (time: string) => Date.parse(`${time}Z`) / 60_000;

it.each([
  ['UTC', '2026-07-01T00:00', 0],
  ['Asia/Kathmandu', '2026-07-01T00:00', 345],
  ['America/St_Johns', '2026-01-01T00:00', -210],
  ['Europe/Paris', '2026-03-29T00:59', 60],
  ['Europe/Paris', '2026-03-29T01:00', 120],
  ['Africa/Cairo', '2026-04-23T21:59', 120],
  ['Africa/Cairo', '2026-04-23T22:00', 180],
  ['Asia/Jerusalem', '2026-03-26T23:59', 120],
  ['Asia/Jerusalem', '2026-03-27T00:00', 180],
])('knows the offset of %s at %s', (name, time, offset) => {
  expect(new Zone(name).offsetAt(minute(time))).toBe(offset);
});

it.each([
  ['Europe/Paris', '2026-03-29T01:59', ['2026-03-29T00:59']],
  ['Europe/Paris', '2026-03-29T02:00', []],
  ['Europe/Paris', '2026-03-29T03:00', ['2026-03-29T01:00']],
  ['Europe/Paris', '2026-10-25T02:00', ['2026-10-25T00:00', '2026-10-25T01:00']],
  ['Australia/Lord_Howe', '2026-04-05T01:45', ['2026-04-04T14:45', '2026-04-04T15:15']],
  ['Pacific/Apia', '2011-12-30T12:00', []],
])('finds when clocks in %s show %s', (name, wall, instants) => {
  expect(new Zone(name).instantsOf(minute(wall))).toEqual(instants.map(minute));
});

it('refuses a name that is not a zone', () => {
  expect(() => new Zone('Europe/Nowhere')).toThrow(RangeError);
});
