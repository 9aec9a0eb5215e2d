import type { Row } from '../../test/support';
import { check, compare, expectedRows } from './check';
import { Figures, median, percentile } from './figures';
import { withSection } from './page';
import { type Block, valueOf } from './traffic';
import { withSluiceNames } from './workloads/telegraf';

describe('figures', () => {
  test('the median and a percentile do not depend on the order of the runs', () => {
    expect([median([30, 4, 10]), median([4, 30, 10, 20]), median([7])]).toEqual([10, 15, 7]);
    const falling = Array.from({ length: 200 }, (_, index) => 200 - index);
    expect([percentile(falling, 99), percentile([5, 9], 99)]).toEqual([198, 9]);
  });

  test('a target is judged by the median, before it is rounded', () => {
    const figures = new Figures();
    for (const value of [1.2, 1.354, 1.4]) figures.add('ratio', value, '×', { atMost: 1.35 });
    figures.add('change', -11, '%', { within: 10 });
    figures.add('pace', 123_456, '', { atLeast: 100_000 });
    expect(figures.table().replace(/ +/g, ' ').split('\n').slice(2)).toEqual([
      '| ratio | 1.35 × (1.2–1.4) [≤1.35 **missed**] |',
      '| change | -11 % [±10 **missed**] |',
      '| pace | 123,000 [≥100,000 met] |',
    ]);
    expect(figures.table({ targets: false })).not.toMatch(/met|missed|≤/);
  });

  test('rewriting a section leaves the rest of the page alone', () => {
    const section = (name: string, text: string) =>
      `<!-- figures: ${name} -->\n\n${text}\n\n<!-- end -->\n`;
    const page = section('a', 'old') + section('b', 'old');
    expect(withSection(page, 'a', 'new')).toBe(section('a', 'new') + section('b', 'old'));
    expect(() => withSection(page, 'c', 'new')).toThrow('figures: c');
  });
});

describe('the check of the stored result', () => {
  const block: Block = { prefix: 'm', meters: 1, firstMinute: 4, minutes: 3 };
  const [a, b, c] = [4, 5, 6].map((minute) => valueOf(block, 0, minute));
  const row = (time: number, usage: number, samples: number): Row => ({
    device_id: 'm-000000',
    time,
    usage,
    samples,
  });

  test.each([
    ['exact rollups', [row(0, a, 1), row(300, b + c, 2)], { lost: 0, wrong: 0 }],
    ['a missing window', [row(0, a, 1)], { lost: 1, wrong: 0 }],
    ['half a window', [row(0, a, 1), row(300, b, 2)], { lost: 0, wrong: 1 }],
    ['a wrong count', [row(0, a, 2), row(300, b + c, 2)], { lost: 0, wrong: 1 }],
    [
      'a window too many',
      [row(0, a, 1), row(300, b + c, 2), row(600, 1, 1)],
      { lost: 0, wrong: 1 },
    ],
  ])('tells %s', async (_name, rows, expected) => {
    expect(await compare(() => Promise.resolve(rows), block, [0], '5m')).toEqual(expected);
  });

  test("finds the window of each of Telegraf's sums, dated at its end or at a stop", async () => {
    const sum = (time: number, usage_sum: number, usage_count: number): Row => ({
      deviceId: 'm-000000',
      time,
      usage_sum,
      usage_count,
    });
    const differences = (...rows: Row[]) =>
      compare(
        withSluiceNames(() => Promise.resolve(rows)),
        block,
        [0],
        '5m',
      );
    expect(await differences(sum(300, a, 1), sum(410, b + c, 2))).toEqual({ lost: 0, wrong: 0 });
    expect(await differences(sum(600, c, 1))).toEqual({ lost: 1, wrong: 1 });
  });

  test("expects a register's steps in the windows before their readings", () => {
    const rows = expectedRows({ ...block, register: true }, 0, '5m');
    expect(rows.get(0)?.usage).toBeCloseTo(2 + b - a);
    expect(rows.get(300)?.usage).toBeCloseTo(2 + c - b);
  });

  test('fails on an empty database', async () => {
    await expect(check(() => Promise.resolve([]), block, ['1m'])).rejects.toThrow('usage_1m holds');
  });
});
