import { parseFilter } from './filter';

const attributes = { part: 'a1', 'iana.org/zone': 'KR' };

it.each([
  ['', true],
  ['attributes.part = "a1"', true],
  ['attributes.part = "a"', false],
  ['attributes.part != "a1"', false],
  ['attributes.absent != "a1"', true],
  ['attributes:part', true],
  ['attributes:"iana.org/zone"', true],
  ['attributes:constructor', false],
  ['NOT attributes:part', false],
  ['-attributes:absent', true],
  ['hasPrefix(attributes.part, "a")', true],
  ['hasPrefix(attributes.absent, "")', false],
  ['attributes:part AND attributes:absent', false],
  ['attributes:part AND (attributes:absent OR attributes.part = "a1")', true],
])('the filter %j gives %s', (text, expected) => {
  expect(parseFilter(text)(attributes)).toBe(expected);
});

it.each([
  'attributes.part = a1',
  'attributes.part',
  'part = "a1"',
  '(attributes:part',
  'attributes:a AND attributes:b OR attributes:c',
  'attributes:a and attributes:b',
])('refuses the filter %j', (text) => {
  expect(() => parseFilter(text)).toThrow('Invalid filter expression');
});
