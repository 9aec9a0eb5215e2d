import fc from 'fast-check';
import { Windows } from './windows';
import { Zone } from './zone';

const minuteOf = (time: string) => Date.parse(time) / 60_000;

describe('Windows', () => {
  it.each([
    // Zone, length, a time inside, the window's start, its minutes.
    ['Europe/Paris', 1440, '2024-03-31T12:00+02:00', '2024-03-31T00:00+01:00', 23 * 60],
    ['Europe/Paris', 1440, '2024-10-27T23:59+01:00', '2024-10-27T00:00+02:00', 25 * 60],
    ['Europe/Paris', 60, '2024-10-27T02:30+02:00', '2024-10-27T02:00+02:00', 60],
    ['Europe/Paris', 60, '2024-10-27T02:30+01:00', '2024-10-27T02:00+01:00', 60],
    ['Europe/Paris', 120, '2024-10-27T02:30+01:00', '2024-10-27T02:00+02:00', 180],
    ['Europe/Paris', 120, '2024-03-31T03:30+02:00', '2024-03-31T03:00+02:00', 60],
    ['America/Santiago', 1440, '2024-09-08T12:00-03:00', '2024-09-08T01:00-03:00', 23 * 60],
    ['America/Santiago', 1440, '2024-04-06T23:30-04:00', '2024-04-06T00:00-03:00', 25 * 60],
    ['America/Santiago', 1440, '2024-04-07T00:00-04:00', '2024-04-07T00:00-04:00', 24 * 60],
    ['America/Havana', 1440, '2024-03-10T01:00-04:00', '2024-03-10T01:00-04:00', 23 * 60],
    ['America/Havana', 1440, '2024-11-03T00:30-05:00', '2024-11-03T00:00-04:00', 25 * 60],
    ['Australia/Lord_Howe', 1440, '2024-04-07T12:00+10:30', '2024-04-07T00:00+11:00', 1470],
    ['Australia/Lord_Howe', 60, '2024-04-07T01:45+10:30', '2024-04-07T01:00+11:00', 90],
    ['Australia/Lord_Howe', 60, '2024-10-06T02:45+11:00', '2024-10-06T02:30+11:00', 30],
    ['Asia/Kathmandu', 60, '2024-06-01T10:10+05:45', '2024-06-01T10:00+05:45', 60],
    ['Asia/Kathmandu', 10, '2024-06-01T10:19+05:45', '2024-06-01T10:10+05:45', 10],
    ['Asia/Kolkata', 1440, '2024-06-01T00:10+05:30', '2024-06-01T00:00+05:30', 1440],
    [undefined, 5, '2024-06-01T10:04Z', '2024-06-01T10:00Z', 5],
  ])('in %s, of %i minutes, puts %s in the one from %s', (zone, length, time, start, minutes) => {
    const windows = new Windows(length, zone ? new Zone(zone) : undefined);
    expect(windows.start(minuteOf(time))).toBe(minuteOf(start));
    expect(windows.end(minuteOf(time))).toBe(minuteOf(start) + minutes);
  });

  const changes = [
    ['Europe/Paris', '2024-03-31T01:00Z', '2024-10-27T01:00Z'],
    ['America/Santiago', '2024-04-07T03:00Z', '2024-09-08T04:00Z'],
    ['America/Havana', '2024-03-10T05:00Z', '2024-11-03T05:00Z'],
    ['Australia/Lord_Howe', '2024-04-06T15:00Z', '2024-10-05T15:30Z'],
    ['Asia/Kathmandu', '2024-06-01T18:15Z'],
    ['Asia/Kolkata', '2024-06-01T18:30Z'],
  ];
  const lengths = Array.from({ length: 1440 }, (_, n) => n + 1).filter((n) => 1440 % n === 0);
  const pairs = lengths.flatMap((a) => lengths.filter((b) => b % a === 0).map((b) => [a, b]));

  it.each(changes)('in %s, tile time and nest in every longer tier', (name, ...times) => {
    const zone = new Zone(name);
    const offsets = fc.oneof(
      fc.integer({ min: -90, max: 90 }),
      fc.integer({ min: -1500, max: 1500 }),
    );
    const nests = ([short, long]: number[], time: string, offset: number) => {
      const minute = minuteOf(time) + offset;
      // A new one for each question, so that no answer comes from the last.
      const edges = (length: number, at: number) => {
        const windows = new Windows(length, zone);
        return [windows.start(at), windows.end(at)];
      };
      const [start, end] = edges(long, minute);
      expect(start <= minute && minute < end).toBe(true);
      expect([edges(long, start), edges(long, end - 1)]).toEqual([
        [start, end],
        [start, end],
      ]);
      expect([edges(long, end)[0], edges(short, start)[0], edges(short, end)[0]]).toEqual([
        end,
        start,
        end,
      ]);
    };
    fc.assert(fc.property(fc.constantFrom(...pairs), fc.constantFrom(...times), offsets, nests), {
      seed: 1,
      numRuns: 400,
    });
  });
});
