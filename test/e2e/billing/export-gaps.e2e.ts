import {
  between,
  db,
  full,
  gaps,
  influx,
  isoOf,
  minutes,
  missing,
  shortRetention,
  T,
  times,
  totals,
  useInflux,
} from './export-rig';

useInflux();

const gap = (id: string, from: number, to: number, count = to - from) =>
  `${id},${isoOf(T + from)},${isoOf(T + to)},${count}`;

it('lists leading, inner and trailing spans, and devices with nothing', async () => {
  await influx.write(db, [
    ...minutes('a,firmware=1', T + 2, times(8, 0)),
    ...minutes('a,firmware=2', T + 10, times(1420)),
    ...minutes('a,firmware=2', T + 1440, times(1440)),
    ...minutes('a,firmware=2', T + 2881, times(9)),
    ...minutes('silent', T - 1, [1]),
    ...minutes('whole', T, times(5000)),
  ]);
  expect((await gaps(between(T, T + 5000))).lines).toEqual([
    'device,from,to,missing_samples,firmware',
    `${gap('a', 0, 2)},1`,
    `${gap('a', 1430, 1440)},2`,
    `${gap('a', 2880, 2881)},2`,
    `${gap('a', 2890, 5000)},2`,
    `${gap('silent', 0, 5000)},`,
  ]);
});

it('expects one reading in each interval, at any minute of it', async () => {
  await influx.write(db, [...minutes('a', T + 7, [1, 1], 16), ...minutes('a', T + 60, [1])]);
  const { rows } = await gaps({ ...between(T, T + 90), interval: '15m' });
  expect(rows).toEqual([gap('a', 30, 60, 2), gap('a', 75, 90, 1)]);
});

it('calls neither expired minutes nor future ones missing', async () => {
  const { env, today } = await shortRetention();
  await influx.write(db, [...full('5m', 5, 'a', T, 1), ...full('5m', 3, 'a', T + 5, 1)]);
  const expired = await gaps(between(T, T + 15), env);
  expect(expired.rows).toEqual([gap('a', 5, 15, 7)]);
  expect(expired.warnings).toContain('gaps are whole 5m windows');
  const { rows } = await gaps(between(today - 1, today + 2880), env);
  expect(Date.parse(rows[0].split(',')[2])).toBeLessThanOrEqual(Date.now());
});

it('shows the gap of one channel while the other goes on', async () => {
  await influx.write(db, [
    ...minutes('a,phase=1', T, times(60)),
    ...minutes('a,phase=2', T, times(20, 2)),
  ]);
  expect((await gaps(between(T, T + 60))).rows).toEqual([`${gap('a', 20, 60)},2`]);
});

it('takes a re-collection under a new tag for the same meter, and channels for two', async () => {
  const rising = times(96).map((_, at) => at + 1);
  const part = (series: string, from: number, to: number, factor = 1) =>
    minutes(
      series,
      T + from * 15,
      rising.slice(from, to).map((value) => value * factor),
      15,
    );
  await influx.write(db, [
    ...part('channels,site=a', 0, 80),
    ...part('channels,site=b', 8, 96, 2),
    ...part('copied,site=a', 0, 60),
    ...part('copied,site=b', 10, 92),
    ...part('corrected,site=a', 0, 50),
    ...part('corrected,site=b', 44, 96, 2),
    ...part('inside,site=a', 0, 92),
    ...part('inside,site=b', 20, 40),
  ]);
  expect((await gaps({ interval: 'auto' })).rows).toEqual([
    `${gap('channels', 1200, 1440, 16)},a`,
    `${gap('channels', 0, 120, 8)},b`,
    `${gap('copied', 1380, 1440, 4)},b`,
    `${gap('inside', 1380, 1440, 4)},a`,
  ]);
});

it('judges each meter of a mixed fleet by its own interval', async () => {
  const lacking = (id: string, step: number) =>
    minutes(id, T, times(1440 / step), step).filter((_, at) => at !== 5);
  await influx.write(db, [...lacking('a', 1), ...lacking('b', 15), ...lacking('c', 60)]);
  const env = { ROLLUP_INTERVALS: 'none' };
  expect((await gaps({ interval: 'auto' }, env)).rows).toEqual([
    gap('a', 5, 6),
    gap('b', 75, 90, 1),
    gap('c', 300, 360, 1),
  ]);
  expect((await totals({ interval: 'auto' }, env)).rows).toEqual([
    `a,1439,1439,1440,${missing(5, 6)}`,
    `b,95,95,96,${missing(75, 90, 1)}`,
    `c,23,23,24,${missing(300, 360, 1)}`,
  ]);
});
