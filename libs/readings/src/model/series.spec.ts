import { lowerBound, seriesKey, tagsOf } from './series';

it('sorts and escapes a key, and leaves out empty tags', () => {
  expect(seriesKey({ z: 'a b', 'k=': '1,2', empty: '' })).toBe('k\\==1\\,2,z=a\\ b');
});

it.each<Record<string, string>>([
  { device_id: 'a=b, c', 'site name': '"서울"' },
  { device_id: 'DOMAIN\\meter' },
  {},
])('reads %j back from its key', (tags) => expect(tagsOf(seriesKey(tags))).toEqual(tags));

it('finds the first item that is at least a value', () => {
  expect([0, 1, 2, 3, 4].map((value) => lowerBound([1, 3, 3], value))).toEqual([0, 0, 1, 1, 3]);
  expect(lowerBound([], 1)).toBe(0);
});
