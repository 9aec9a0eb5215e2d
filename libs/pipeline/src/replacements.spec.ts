import { createLayout, type RollupFunction, toRowValue } from '#readings';
import { ReplacementWatch } from './replacements';

const MINUTE = 29_000_000;

function watchOf(journal: 'off' | '1m', ...functions: RollupFunction[]) {
  const fields = functions.map((fn, index) => ({ name: `f${index}`, fn, int: false }));
  const noted: string[] = [];
  const watch = new ReplacementWatch(createLayout({ journal, fields }), {
    note: (kind) => void noted.push(kind),
  });
  const see = (deviceId: string, second: number, ...values: number[]) =>
    watch.see({
      series: { deviceId, key: `device_id=${deviceId}` },
      minutes: [MINUTE + Math.floor(second / 60)],
      timesMs: [(MINUTE * 60 + second) * 1000],
      values,
    });
  return { noted, see };
}

describe('a second reading of a series', () => {
  test.each([
    ['a repeat', 'off', 'sum', 0, 5, []],
    ['in the next minute', 'off', 'sum', 60, 6, []],
    ['a correction', 'off', 'sum', 0, 6, ['other-value']],
    ['a correction', '1m', 'sum', 0, 6, []],
    ['an equal amount, later', 'off', 'sum', 10, 5, ['several-readings']],
    ['another amount, later', '1m', 'sum', 10, 6, ['several-readings']],
    ['an equal value, later', 'off', 'counter', 10, 5, []],
    ['another value, later', 'off', 'counter', 10, 6, ['other-value']],
    ['another value, later', '1m', 'counter', 10, 6, []],
  ] as const)('that is %s, with JOURNAL=%s and a %s', (_, journal, fn, second, value, expected) => {
    const { noted, see } = watchOf(journal, fn);
    see('m', 0, 5);
    see('m', second, value);
    expect(noted).toEqual(expected);
  });

  test('replaces nothing if it has another field', () => {
    const { noted, see } = watchOf('off', 'sum', 'sum');
    see('m', 0, 5, NaN);
    see('m', 10, NaN, 6);
    expect(noted).toEqual([]);
  });

  test('is never mistaken in a fleet larger than the table, and is still noticed', () => {
    const { noted, see } = watchOf('off', 'sum');
    const report = (second: number) => {
      for (let meter = 0; meter < 100_000; meter++)
        see(`meter-${meter}`, second, 1 + meter + second);
    };
    for (const second of [0, 60, 120]) report(second);
    expect(noted).toEqual([]);
    report(130);
    expect(noted.length).toBeGreaterThan(20_000);
  });
});

test('tells a repeated text from another text', () => {
  const status = { name: 'status', fn: 'last', int: false, type: 'text' } as const;
  const note = jest.fn();
  const watch = new ReplacementWatch(createLayout({ fields: [status] }), { note });
  const series = { deviceId: 'm', key: 'device_id=m' };
  for (const text of ['ok', 'ok', 'low']) {
    watch.see({ series, minutes: [MINUTE], values: [toRowValue(status, text)] });
  }
  expect(note.mock.calls).toEqual([['other-value', 'm']]);
});
