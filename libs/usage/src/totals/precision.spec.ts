import fc from 'fast-check';
import { isResidue, withoutNoise } from './precision';

it('drops the noise of floats and keeps the digits that readings had', () => {
  const month = new Array<number>(44_640).fill(0.1).reduce((sum, value) => sum + value);
  expect(withoutNoise(month, 44_640)).toBe(4464);
  expect(withoutNoise(-0.1 - 0.2, 2)).toBe(-0.3);
  expect(withoutNoise(12345.69 - 12345.678, 5)).toBe(0.012);
  expect(withoutNoise(123456789.123, 44_640)).toBe(123456789.123);
  expect(withoutNoise(2 ** 53 - 1, 44_640)).toBe(2 ** 53 - 1);
});

it('tells what cancelling readings leave from a total that is small', () => {
  const thousandths = fc.array(fc.integer({ min: -1e5, max: 1e5 }), { minLength: 1 });
  fc.assert(
    fc.property(thousandths, (readings) => {
      const all = [...readings, -readings.reduce((sum, value) => sum + value)];
      const total = all.reduce((sum, value) => sum + value / 1000, 0);
      expect(isResidue(total, all.length)).toBe(true);
      expect(isResidue(total + 0.001, all.length)).toBe(false);
    }),
    { seed: 1 },
  );
  expect(isResidue(1e-12 + 2e-12, 2)).toBe(false);
  expect(isResidue(2 ** -40, 1)).toBe(false);
});

it('never moves a total by as much as a relative 1e-9', () => {
  const values = fc.double({ noNaN: true, noDefaultInfinity: true });
  fc.assert(
    fc.property(values, fc.nat(), (value, terms) => {
      expect(Math.abs(withoutNoise(value, terms) - value)).toBeLessThanOrEqual(
        Math.abs(value) * 6e-10,
      );
    }),
    { seed: 1 },
  );
});
