import { createLayout, toRowValue } from '#readings';
import { Cache } from './cache';

const status = { name: 'status', fn: 'last', int: false, type: 'text' } as const;
const series = { deviceId: 'm', key: 'device_id=m' };

it.each([0, 'journal'])('counts the length of the texts that it holds at tier %i', (tier) => {
  const [short, long] = [1, 501].map((length) => {
    const cache = new Cache(createLayout({ fields: [status], journal: '1m' }), Infinity);
    const run = { series, minutes: [5], values: [toRowValue(status, 'x'.repeat(length))] };
    cache.recordWrite(tier, [{ run, from: 0, to: 1 }], true, 0);
    return cache.bytes;
  });
  expect(long - short).toBe(1000);
});
