import fc from 'fast-check';
import { covers, excluding, including, type Ranges } from './ranges';

const CELLS = 12;

describe('ranges', () => {
  it('leave alone a range that another series shares', () => {
    const [one, other] = [including([], 5, 9), including([], 5, 9)];
    expect([excluding(one, 0, 7), including(one, 20, 22), other]).toEqual([
      [7, 9],
      [5, 9, 20, 22],
      [5, 9],
    ]);
  });

  it('agree with a list of flags, and keep no needless edge', () => {
    const edge = fc.oneof(fc.nat(CELLS), fc.constantFrom(-Infinity, Infinity));
    const agrees = (steps: [boolean, number, number][]) => {
      let ranges: Ranges = [];
      let flags = new Array<boolean>(CELLS).fill(false);
      for (const [inside, from, to] of steps) {
        ranges = (inside ? including : excluding)(ranges, from, to);
        flags = flags.map((flag, cell) => (cell >= from && cell < to ? inside : flag));
      }
      expect(ranges.length % 2).toBe(0);
      expect(ranges.every((at, index) => index === 0 || ranges[index - 1] < at)).toBe(true);
      return flags.every((_, from) =>
        flags.every(
          (_, last) =>
            last < from ||
            covers(ranges, from, last + 1) === flags.slice(from, last + 1).every(Boolean),
        ),
      );
    };
    fc.assert(fc.property(fc.array(fc.tuple(fc.boolean(), edge, edge)), agrees), {
      seed: 1,
      numRuns: 500,
    });
  });
});
