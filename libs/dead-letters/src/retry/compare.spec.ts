import { createLayout, journalPointsOf, type Run, toRowValue } from '#readings';
import { compare, LatestPublishTimes } from './compare';
import { NOTHING_STORED, type Stored } from './stored';

const MINUTE = 29_000_000;
const PUBLISHED_MS = (MINUTE + 5) * 60_000;
const series = { deviceId: 'm', key: 'device_id=m' };

/** Readings within `MINUTE`, as values by second. */
const runOf = (bySecond: Record<number, number>): Run => ({
  series,
  publishedAtMs: PUBLISHED_MS,
  minutes: Object.keys(bySecond).map(() => MINUTE),
  seconds: Object.keys(bySecond).map(Number),
  values: Object.values(bySecond),
});

const minuteAlone = (value: number): Stored => ({
  ...NOTHING_STORED,
  minutes: { minutes: [MINUTE], values: [value] },
});

/** A value in the journal that was published this long after the letter. */
const journalled = (
  value: number,
  laterMs: number,
  slotSeconds: 1 | 60 = 60,
  second = 0,
): Stored => ({
  ...minuteAlone(value),
  journal: journalPointsOf(
    { slotSeconds },
    { ...runOf({ [second]: value }), publishedAtMs: PUBLISHED_MS + laterMs },
  ),
});

/** Gives what is sent, as `second=value`, and how many values were withheld. */
function retry(
  journal: 'auto' | '1m' | '1s',
  piece: Run,
  stored: Stored,
  { overwrite = false, rollUpAgain = false, laterLetterMs = 0, sharesSecond = false } = {},
) {
  const latest = new LatestPublishTimes(1);
  latest.note({ ...piece, publishedAtMs: PUBLISHED_MS + laterLetterMs });
  const options = {
    layout: createLayout({ journal }),
    latest,
    overwrite,
    rollUpAgain,
    sharesSecond,
  };
  const { messages, withheld } = compare(piece, stored, options);
  const sent = messages.flatMap(({ body, asNew }) =>
    (body as { readings: { timestamp: string; usage: number }[] }).readings.map(
      (r) => `${asNew ? 'new ' : ''}${Date.parse(r.timestamp) / 1000 - MINUTE * 60}=${r.usage}`,
    ),
  );
  return [sent.join(' '), withheld.length];
}

describe('a retry under a journal', () => {
  test.each([
    ['sends over an older version', journalled(1, -1000), {}, ['0=5', 0]],
    ['sends beneath a newer version', journalled(1, 1000), {}, ['0=5', 0]],
    ['sends a value that is stored only as an older version', journalled(5, -1000), {}, ['0=5', 0]],
    ['sends a stored value again, onto its own point', journalled(5, 0), {}, ['0=5', 0]],
    [
      'does not overwrite a later version of the same value',
      journalled(5, 1000),
      { overwrite: true },
      ['0=5', 0],
    ],
    [
      'overwrites a later version when told to',
      journalled(1, 1000),
      { overwrite: true },
      ['new 0=5', 0],
    ],
    [
      'repeats a value whose minute was refused',
      { ...journalled(5, 0), minutes: NOTHING_STORED.minutes },
      {},
      ['0=5', 0],
    ],
    ['withholds what would win a tie', journalled(1, 5), {}, ['', 1]],
    ['sends beside a later letter', NOTHING_STORED, { laterLetterMs: 1000 }, ['0=5', 0]],
    ['withholds what ties with a later letter', NOTHING_STORED, { laterLetterMs: 5 }, ['', 1]],
    ['withholds where a minute has no journal point', minuteAlone(1), {}, ['', 1]],
    ['overwrites such a minute when told to', minuteAlone(1), { overwrite: true }, ['new 0=5', 0]],
    ['sends a stored value to roll it up', journalled(5, 0), { rollUpAgain: true }, ['0=5', 0]],
  ])('%s', (_name, stored, options, expected) => {
    expect(retry('1m', runOf({ 0: 5 }), stored, options)).toEqual(expected);
  });

  test.each([
    ['sends all of a minute that lacks some', journalled(5, 0, 1, 10), {}, ['1=5 10=5 59=5', 0]],
    ['compares their sum with a minute from before the journal', minuteAlone(15), {}, ['', 0]],
    ['withholds all of them if that differs', minuteAlone(5), {}, ['', 3]],
    ['repeats such a minute only once', minuteAlone(15), { rollUpAgain: true }, ['0=15', 0]],
  ])('of seconds %s', (_name, stored, options, expected) => {
    expect(retry('1s', runOf({ 1: 5, 10: 5, 59: 5 }), stored, options)).toEqual(expected);
  });

  test.each([
    [
      'keeps its place beside other deltas, even to overwrite',
      journalled(1, 10_000, 1, 10),
      { overwrite: true },
      ['0=5', 0],
    ],
    [
      'goes as new to overwrite what replaced it',
      journalled(1, 86_400_000, 1, 17),
      { overwrite: true },
      ['new 0=5', 0],
    ],
    [
      'is withheld if it was refused for sharing its second',
      journalled(5, -1000, 1),
      { sharesSecond: true },
      ['', 1],
    ],
  ])('a lone delta under auto %s', (_name, stored, options, expected) => {
    expect(retry('auto', runOf({ 0: 5 }), stored, options)).toEqual(expected);
  });
});

it('sends and withholds values in their own types, with a gap for a required field', () => {
  const fields = [
    { name: 'usage', fn: 'sum', int: false, required: true },
    { name: 'status', fn: 'last', int: false, type: 'text' },
    { name: 'relay', fn: 'last', int: false, type: 'bool' },
  ] as const;
  const text = (value: string) => toRowValue(fields[1], value);
  const piece = { series, minutes: [MINUTE], values: [5, text('1.0'), 0] };
  const stored = { ...NOTHING_STORED, minutes: { minutes: [MINUTE], values: [5, text('1'), NaN] } };
  const { messages, withheld } = compare(piece, stored, {
    layout: createLayout({ fields }),
    latest: new LatestPublishTimes(3),
    overwrite: false,
    rollUpAgain: false,
  });
  expect(messages[0].body).toMatchObject({ readings: [{ usage: null, relay: false }] });
  expect(withheld).toMatchObject([{ field: 'status', value: '1.0', stored: '1' }]);
});
