import { createLayout, toRowValue } from '#readings';
import { lineEncoder } from './lines';

const series = { deviceId: 'a', key: 'device_id=a' };
const fields = [
  { name: 'k w=h', fn: 'mean', int: true },
  { name: 'v', fn: 'max', int: false },
] as const;
const { resolutions } = createLayout({ prefix: 'my, use', fields });

it('writes the rows of each slice, with their types, and no row that has no value', () => {
  const run = { series, minutes: [1, 2, 3, 4, 5], values: [9, 9, 1, 2.5, NaN, 0, NaN, NaN, 9, 9] };
  const { bytes, count } = lineEncoder(resolutions[0])([{ run, from: 1, to: 4 }]);
  expect({ count, text: bytes.toString() }).toEqual({
    count: 2,
    text:
      'my\\,\\ use_1m,device_id=a k\\ w\\=h=1i,v=2.5 120\n' +
      'my\\,\\ use_1m,device_id=a v=0 180\n',
  });
});

it('gives each row its own time, however many it has seen', () => {
  const minutes = [...Array(5000).keys()].map((i) => 29_000_000 + i);
  const run = { series, minutes, values: minutes.flatMap(() => [1, NaN]) };
  const all = { run, from: 0, to: minutes.length };
  const text = lineEncoder(resolutions[0])([all, all]).bytes.toString();
  expect(text.match(/\d+$/gm)?.map((seconds) => Number(seconds) / 60)).toEqual([
    ...minutes,
    ...minutes,
  ]);
});

it('quotes a text, and spells out a boolean', () => {
  const status = { name: 's', fn: 'last', int: false, type: 'text' } as const;
  const relay = { name: 'r', fn: 'last', int: false, type: 'bool' } as const;
  const values = [toRowValue(status, 'a "b"\n\\'), 1, toRowValue(status, '12'), 0];
  const encode = lineEncoder(createLayout({ fields: [status, relay] }).resolutions[0]);
  expect(
    encode([{ run: { series, minutes: [1, 2], values }, from: 0, to: 2 }]).bytes.toString(),
  ).toBe(
    'usage_1m,device_id=a s="a \\"b\\"\n\\\\",r=true 60\nusage_1m,device_id=a s="12",r=false 120\n',
  );
});
