import { createLayout } from './layout';

it('names the measurements by prefix, unless one has its own name', () => {
  const { resolutions, marksMeasurement } = createLayout({
    prefix: 'power',
    measurements: { '1h': 'hourly' },
    intervals: [
      { name: '5m', minutes: 5 },
      { name: '1h', minutes: 60 },
    ],
  });
  expect(resolutions.map((r) => r.measurement)).toEqual(['power_1m', 'power_5m', 'hourly']);
  expect(marksMeasurement).toBe('power_writers');
});

it("follows a rollup's fields with each mean's count and the samples, and keeps a mean a float", () => {
  const { resolutions } = createLayout({
    samplesField: 'n',
    fields: [
      { name: 'watts', fn: 'mean', int: true },
      { name: 'pulses', fn: 'sum', int: true },
    ],
  });
  expect(resolutions.map(({ columns }) => columns.map((c) => [c.name, c.int]).join(' '))).toEqual([
    'watts,true pulses,true',
    'watts,false pulses,true watts_count,true n,true',
  ]);
});

it('gives each further function a column of the rollups, and none of the minutes', () => {
  const { resolutions, aggregates } = createLayout({
    fields: [
      { name: 'w', fn: 'max', further: ['mean', 'min'], int: true },
      { name: 'v', fn: 'mean', int: false },
    ],
  });
  expect(resolutions.map(({ columns }) => columns.map((c) => [c.name, c.int]).join(' '))).toEqual([
    'w,true v,false',
    'w,true v,false v_count,true w_mean,false w_mean_count,true w_min,true samples,true',
  ]);
  expect(aggregates.map((a) => [a.fn, a.field, a.column, a.countColumn])).toEqual([
    ['max', 0, 0, undefined],
    ['mean', 1, 1, 2],
    ['mean', 0, 3, 4],
    ['min', 0, 5, undefined],
  ]);
});
