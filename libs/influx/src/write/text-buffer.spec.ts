import fc from 'fast-check';
import { TextBuffer } from './text-buffer';

it('writes every number as JavaScript does', () => {
  const buffer = new TextBuffer();
  const decimal = fc
    .tuple(fc.maxSafeInteger(), fc.integer({ min: 0, max: 18 }), fc.integer({ min: 0, max: 6 }))
    .map(([digits, cut, places]) => Math.trunc(digits / 10 ** cut) / 10 ** places);
  fc.assert(
    fc.property(fc.oneof(decimal, fc.double({ noNaN: true })), (value) => {
      buffer.addNumber(value);
      return buffer.take().toString() === String(value);
    }),
    { seed: 1, numRuns: 20_000, examples: [[-0], [0.0001], [0.1 + 0.2], [10], [999_999_999.9999]] },
  );
});

it('keeps text whole as it grows', () => {
  const buffer = new TextBuffer();
  buffer.addText('서울 ');
  const end = buffer.length;
  for (let count = 1; count < 30_000; count++) buffer.repeat(0, end);
  buffer.addDigits(42, 9);
  buffer.addDigits(4_102_444_800);
  expect(buffer.take().toString()).toBe(`${'서울 '.repeat(30_000)}0000000424102444800`);
});
