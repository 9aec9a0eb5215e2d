import {
  between,
  db,
  DISAGREE,
  MISFIT,
  full,
  influx,
  minuteOf,
  minutes,
  NO_READING,
  point,
  stopped,
  T,
  TIERS,
  times,
  totals,
  useInflux,
} from './export-rig';
import { readOf, startFaultProxy } from '../../support';

useInflux();

const TOO_MANY = 'more samples than --interval allows: some may be stored twice';

it('adds up only the coarsest tier that fits when a series is full', async () => {
  await influx.write(db, [
    ...minutes('a,site=x', T, times(1440)),
    ...full('5m', 5, 'a,site=x', T, 288),
    ...full('1h', 60, 'a,site=x', T, 24),
    ...full('1d', 1440, 'a,site=x', T, 1),
  ]);
  const proxy = await startFaultProxy(influx.url);
  try {
    for (const [tier, length] of Object.entries({ '1d': 1440, '1h': 120, '5m': 10, '1m': 7 })) {
      const asked = proxy.requests.length;
      const env = { ...TIERS, INFLUXDB_URL: proxy.url };
      expect(await totals(between(T, T + length), env)).toMatchObject({
        lines: [
          'device,site,usage,samples,expected_samples,warnings',
          `a,x,${times(3, length).join()},`,
        ],
        warnings: '',
      });
      const sums = proxy.requests.slice(asked).filter((r) => r.statement.includes('sum('));
      expect(sums.map(readOf(`usage_${tier}`))).toEqual([true]);
    }
  } finally {
    await proxy.stop();
  }
});

it('totals each field by its own function, alike from minutes and from rollups', async () => {
  const env = { USAGE_FIELDS: 's:sum,v:mean,lo:min,hi:max,l:last,r:counter,n:sum:int' };
  await influx.write(db, [
    point('1m', 'a', T - 30, 'r=100.1'),
    point('1m', 'a', T, 's=0.1,v=1,lo=-2,hi=1,l=9,r=100.3,n=9007199254740000i'),
    point('1m', 'a', T + 1, 'v=2,r=0'),
    point('1m', 'a', T + 2, 'v=3,r=100.4'),
    point('1m', 'a', T + 5, 's=0.2,v=10,lo=4,hi=7,l=3,r=1,n=991i'),
    point('1m', 'a', T + 6, 'r=1.5'),
    point('5m', 'a', T - 30, 'r=0,samples=1i'),
    point('5m', 'a', T, 's=0.1,v=2,v_count=3i,lo=-2,hi=1,l=9,r=0.3,n=9007199254740000i,samples=3i'),
    point('5m', 'a', T + 5, 's=0.2,v=10,v_count=1i,lo=4,hi=7,l=3,r=1.5,n=991i,samples=2i'),
  ]);
  const row = 'a,0.3,4,-2,7,3,1.8,9007199254740991,5';
  const reset =
    'r: 1 booked as a reset to zero at 2024-03-05T00:05:00Z (register guards against glitches that counter books)';
  const fromRollups = await totals(between(T, T + 10), env);
  expect(fromRollups.rows).toEqual([`${row},10,${reset}`]);
  expect(fromRollups.warnings).not.toContain('disagree');
  expect((await totals(between(T, T + 7), env)).rows).toEqual([`${row},7,${reset}`]);
  const alone = { ...env, ROLLUP_INTERVALS: 'none' };
  expect((await totals(between(T, T + 10), alone)).rows).toEqual([`${row},10,${reset}`]);
});

it('counts a minute once, whichever fields it has', async () => {
  await influx.write(db, [
    ...times(10).map((_, i) => point('1m', 'a', T + i, i % 2 ? 'x=1' : 'y=1')),
    point('5m', 'a', T, 'x=2,y=3,samples=5i'),
  ]);
  for (const length of [10, 11]) {
    const { rows } = await totals(between(T, T + length), { USAGE_FIELDS: 'x:sum,y:sum' });
    expect(rows).toEqual([`a,5,5,10,${length},${length === 10 ? DISAGREE : ''}`]);
  }
});

it('refuses an integer total that would be rounded', async () => {
  await influx.write(db, [
    point('5m', 'a', T, 'usage=9007199254740991i,samples=5i'),
    point('5m', 'a', T + 5, 'usage=2i,samples=5i'),
  ]);
  const { lines, error } = await totals({}, { USAGE_FIELDS: 'usage:sum:int' });
  expect(lines).toEqual([]);
  expect(error?.message).toContain('too large to be exact');
});

it.each([
  ['2024-03-01', '2024-04-01', '2024-02-29T23:00Z', 1380, 30],
  ['2024-10-01', '2024-11-01', '2024-09-30T22:00Z', 1500, 26],
])('gets the local month from %s right', async (from, to, start, oddLength, oddDay) => {
  let at = minuteOf(start) - 1440;
  const days = times(33).flatMap((_, i) => {
    const length = i - 1 === oddDay ? oddLength : 1440;
    return full('1d', length, 'a', (at += length) - length, 1);
  });
  await influx.write(db, days);
  const env = { ...TIERS, TIME_ZONE: 'Europe/Paris' };
  const all = 30 * 1440 + oddLength;
  for (const [interval, due] of Object.entries({ '1m': all, '15m': all / 15, '1d': 31 })) {
    const warnings = due < all ? `"${MISFIT}; ${TOO_MANY}"` : MISFIT;
    expect((await totals({ from, to, interval }, env)).rows).toEqual([
      `a,${all},${all},${due},${warnings}`,
    ]);
  }
});

it('gives a row to a named device with no data, and counts the others', async () => {
  await influx.write(db, minutes('retired', T - 1, [1]));
  const named = await totals({ device: ['typo'] });
  expect(named.rows).toEqual([`typo,,0,1440,${NO_READING}`]);
  expect((await totals({ device: ['typo'], strict: true })).error?.message).toContain('1 row with');
  expect(named.warnings).toContain('"typo"');
  const all = await totals();
  expect(all.lines).toEqual(['device,usage,samples,expected_samples,warnings']);
  expect(all.warnings).toContain('1 device ("retired"), left out');
});

it('warns of a meter or channel that stopped, but not of a late, slow or moved one', async () => {
  await influx.write(db, [
    ...minutes('channels,site=a', T, times(96), 15),
    ...minutes('channels,site=b', T, times(40, 2), 15),
    ...minutes('late,site=c', T, times(1400)),
    ...minutes('moved,site=c', T, times(50), 15),
    ...minutes('moved,site=d', T + 750, times(46), 15),
    ...minutes('slow,site=c', T, times(4), 360),
    ...minutes('stopped,site=e', T, times(40), 15),
  ]);
  const env = { ROLLUP_INTERVALS: 'none', TAG_KEYS: 'site' };
  const { rows, error } = await totals({ interval: 'auto', strict: true }, env);
  expect(rows).toEqual([
    expect.stringMatching(/^channels,a,96,96,96,(?!.*no reading)/),
    expect.stringMatching(`^channels,b,80,40,96,.*${stopped(585)}`),
    'late,c,1400,1400,1440,',
    'moved,c,50,50,96,',
    'moved,d,46,46,96,',
    'slow,c,4,4,4,',
    `stopped,e,40,40,96,${stopped(585)}`,
  ]);
  expect(error?.message).toContain('Failed by --strict');
  const device = ['slow', 'stopped', 'typo'];
  expect((await totals({ groupBy: 'site', device }, env)).rows).toEqual([
    `,,0,1440,typo: ${NO_READING}`,
    'c,4,4,1440,',
    `e,40,40,1440,stopped: ${stopped(585)}`,
  ]);
});

it('takes no meter for stopped because the range has not ended', async () => {
  const now = Math.floor(Date.now() / 60_000);
  await influx.write(db, minutes('a', now - 10, times(10)));
  const { rows } = await totals(between(now - 10, now + 1430), { ROLLUP_INTERVALS: 'none' });
  expect(rows).toEqual(['a,10,10,1440,']);
});

it('warns of more samples than the given interval allows', async () => {
  await influx.write(db, [
    ...minutes('once', T + 7, times(4), 15),
    ...[0, 7].flatMap((shift) => minutes('twice', T + shift, times(4), 15)),
  ]);
  const options = { ...between(T + 5, T + 60), interval: '15m' };
  expect((await totals(options, { ROLLUP_INTERVALS: 'none' })).rows).toEqual([
    'once,4,4,3,',
    `twice,7,7,3,${TOO_MANY}`,
  ]);
});

it('prints 0 for readings that cancel, in whichever order the tiers added them', async () => {
  await influx.write(db, [
    ...minutes('a', T + 4, [0.1, 0.2, -0.3]),
    point('5m', 'a', T, 'usage=0.1,samples=1i'),
    point('5m', 'a', T + 5, `usage=${0.2 - 0.3},samples=2i`),
  ]);
  for (const length of [10, 7]) {
    const { rows, warnings } = await totals(between(T, T + length));
    expect(rows).toEqual([`a,0,3,${length},`]);
    expect(warnings).not.toContain('disagree');
  }
});
