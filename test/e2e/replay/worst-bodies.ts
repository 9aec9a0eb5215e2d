// The messages that take the most memory to decode, of each kind.
import { gzipSync } from 'node:zlib';

export interface WorstBody {
  /** About the largest `count` that is stored, and one within the other limits that is refused. */
  readonly fits?: number;
  readonly tooLarge?: number;
  /** How many fields the worker stores: see `fieldNames`. By default, one. */
  readonly fields?: number;
  readonly format?: 'line-protocol';
  /** The text of MESSAGE_MAPPING_FILE. */
  readonly mapping?: string;
  text(count: number): string;
}

const T = Date.UTC(2025, 0, 1) / 1000;
const LEAP_YEAR = 527_040;

export const fieldNames = (count = 1) =>
  Array.from({ length: count }, (_, i) => (i === 0 ? 'usage' : `f${i}`));

const list = (count: number, item: (i: number) => string, between = ',') =>
  Array.from({ length: count }, (_, i) => item(i)).join(between);
const copies = (count: number, item: string) => `${item},`.repeat(count - 1) + item;
const word = (i: number) => `k${i.toString(36)}`;
const iso = (i: number) => new Date((T - 60 * i) * 1000).toISOString().replace('.000', '');
const reading = (more: string, id = 'm') =>
  `{"deviceId":"${id}","timestamp":${T},"usage":1,${more}}`;
const group = (count: number, fields = 1) => {
  const values = list(fields, (f) => `"${fieldNames(fields)[f]}":0.5`);
  return `{"deviceId":"m","readings":[${list(count, (i) => `{"timestamp":${T - 60 * i},${values}}`)}]}`;
};
const flat = (count: number, site: string) =>
  `[${list(count, (i) => `{"deviceId":"meter-1","timestamp":"${iso(i)}","usage":0.42,"tags":{"site":"${site}"}}`)}]`;
const longTags = list(8, (i) => `"t${i}":"${' '.repeat(500)}한"`);

export const WORST_BODIES = {
  'a year as a group': { fits: LEAP_YEAR, text: group },
  'a year of five fields': { fits: LEAP_YEAR, fields: 5, text: (n) => group(n, 5) },
  'a year as flat readings': { fits: LEAP_YEAR, text: (n) => flat(n, 'seoul') },
  'a year with a Korean tag': { fits: LEAP_YEAR, text: (n) => flat(n, '서울') },
  'a year of lines': {
    fits: LEAP_YEAR,
    format: 'line-protocol',
    text: (n) => list(n, (i) => `e,device_id=m,site=서울 usage=0.42 ${T - 60 * i}`, '\n'),
  },
  'many keys': {
    fits: 599_000,
    tooLarge: 2_900_000,
    text: (n) => reading(list(n, (i) => `"${word(i)}":1`)),
  },
  'objects that share no keys': {
    fits: 599_000,
    tooLarge: 3_600_000,
    text: (n) =>
      reading(`"x":[${list(n / 20, (i) => `{${list(20, (k) => `"${word(20 * i + k)}":1`)}}`)}]`),
  },
  'numbers as keys': {
    fits: 599_000,
    tooLarge: 1_290_000,
    text: (n) => reading(`"x":[${copies(n, '{"34":1}')}]`),
  },
  'many strings': {
    fits: 4_290_000,
    tooLarge: 5_900_000,
    text: (n) => reading(`"x":[${list(n, (i) => `"${word(i)}"`)}]`),
  },
  'many strings and keys': {
    fits: 3_690_000,
    text: (n) =>
      reading(`"x":[${list(n, (i) => `"${word(i)}"`)}],${list(599_000, (i) => `"_${word(i)}":1`)}`),
  },
  'many numbers': {
    fits: 4_290_000,
    tooLarge: 5_990_000,
    text: (n) => reading(`"x":[null,${copies(n, '0.5')}]`),
  },
  'deep arrays': {
    fits: 21_000,
    text: (n) => reading(`"x":[${list(n, () => `${'['.repeat(60)}0.5${']'.repeat(60)}`)}]`),
  },
  'one long string': { fits: 66_000_000, text: (n) => reading(`"x":"한${'x'.repeat(n)}"`) },
  'many series': {
    fits: 200_000,
    text: (n) =>
      `[${list(n, (i) => reading(`"tags":{"site":"${word(i).padEnd(100, '-')}"}`, word(i)))}]`,
  },
  'long tags': {
    fits: 3900,
    tooLarge: 16_000,
    text: (n) => `[${list(n, (i) => reading(`"tags":{${longTags}}`, word(i)))}]`,
  },
  'wide readings': { fits: 16_000, tooLarge: 29_000, fields: 200, text: (n) => group(n, 200) },
  'one field of many': { fits: 16_000, tooLarge: 600_000, fields: 200, text: group },
  'many series of lines': {
    fits: 200_000,
    format: 'line-protocol',
    text: (n) =>
      list(3 * n, (i) => `e,device_id=${word(i % n).padEnd(70, '-')} usage=1 ${T - 60 * i}`, '\n'),
  },
  'a line of escapes': {
    fits: 33_000_000,
    format: 'line-protocol',
    text: (n) => `한${'\\,'.repeat(n)},device_id=m usage=1 ${T}`,
  },
  'a mapping that passes all on': { fits: LEAP_YEAR, mapping: 'data', text: group },
  'a mapping of each reading': {
    fits: 100_000,
    mapping: 'data.readings.{"deviceId": "m", "timestamp": timestamp, "usage": usage}',
    text: group,
  },
  'a mapping that multiplies': {
    fits: 200,
    tooLarge: 20_000,
    mapping: '($count([1..data.n].$uppercase($$.data.x)); data)',
    text: (n) => reading(`"n":${n},"x":"${'x'.repeat(200_000)}"`),
  },
  'a mapping that repeats escapes': {
    fits: 7000,
    tooLarge: 40_000,
    mapping: '{"deviceId": "m", "readings": [], "x": [1..data.n].$$.data.x}',
    text: (n) => reading(`"n":${n},"x":"한${'\\u0001'.repeat(1000)}"`),
  },
  'lines that share no keys': {
    fits: 7000,
    format: 'line-protocol',
    text: (n) =>
      list(
        n,
        (i) => `e,device_id=m ${list(999, (k) => `${word(999 * i + k)}=1`)},usage=1 ${T - 60 * i}`,
        '\n',
      ),
  },
  'a mapping that parses text': {
    fits: 170_000,
    tooLarge: 20_000_000,
    mapping: '($count($eval(data.x)); data)',
    text: (n) => reading(`"x":"[${'1,'.repeat(n)}1]"`),
  },
} satisfies Record<string, WorstBody>;

/** A message of that kind and size, in gzip as Pub/Sub takes only 10 MB. */
export function worstMessage(body: WorstBody, count: number) {
  const data = gzipSync(body.text(count), { level: 1 });
  return { data, attributes: { 'content-encoding': 'gzip' } };
}
