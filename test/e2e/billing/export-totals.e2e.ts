import { grouped } from '#common';
import {
  between,
  db,
  disagree,
  missing,
  MISFIT,
  full,
  influx,
  minuteOf,
  minutes,
  NO_READING,
  point,
  settingsOf,
  T,
  TIERS,
  times,
  totals,
  useInflux,
} from './export-rig';
import { recordSettings } from '../../support/control';
import { readOf, startFaultProxy } from '../../support';

useInflux();

it('adds up only the coarsest tier that fits when a series is full', async () => {
  await influx.write(db, [
    ...minutes('a,site=x', T - 2880, times(4320)),
    ...full('5m', 5, 'a,site=x', T - 2880, 864),
    ...full('1h', 60, 'a,site=x', T - 2880, 72),
    ...full('1d', 1440, 'a,site=x', T - 2880, 3),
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
      // The days around the range are read too, and so are its events and its first minute.
      const reads = proxy.requests.slice(asked).filter(({ statement }) => {
        const [, from, to] = (/time>=(\d+)s AND time<(\d+)s/.exec(statement) ?? []).map(Number);
        return from <= T * 60 && to > T * 60 && !/LIMIT|usage_events/.test(statement);
      });
      expect(reads.map(readOf(`usage_${tier}`))).toEqual([true]);
    }
  } finally {
    await proxy.stop();
  }
});

it('totals each field by its own function, alike from minutes and from rollups', async () => {
  const env = { USAGE_FIELDS: 's:sum,v:mean,lo:min,hi:max,l:last,r:register,n:sum:int' };
  await recordSettings(settingsOf(env));
  await influx.write(db, [
    point('1m', 'a', T - 30, 'r=100.1'),
    point('1m', 'a', T, 's=0.1,v=1,lo=-2,hi=1,l=9,r=100.3,n=4503599627370000i'),
    point('1m', 'a', T + 1, 'v=2,r=0'),
    point('1m', 'a', T + 2, 'v=3,r=100.4'),
    point('1m', 'a', T + 5, 's=0.2,v=10,lo=4,hi=7,l=3,r=101,n=4503599627370991i'),
    point('1m', 'a', T + 6, 'r=101.5'),
    point('5m', 'a', T - 30, 'r=0,samples=1i'),
    point('5m', 'a', T - 5, 'r=0.2,samples=0i'),
    point('5m', 'a', T, 's=0.1,v=2,v_count=3i,lo=-2,hi=1,l=9,r=0.7,n=4503599627370000i,samples=3i'),
    point(
      '5m',
      'a',
      T + 5,
      's=0.2,v=10,v_count=1i,lo=4,hi=7,l=3,r=0.5,n=4503599627370991i,samples=2i',
    ),
  ]);
  const row = 'a,0.3,4,-2,7,3,1.2,9007199254740991,5';
  for (const length of [10, 7]) {
    const { rows } = await totals(between(T, T + length), env);
    expect(rows).toEqual([expect.stringContaining(`${row},${length},`)]);
    expect(rows[0]).not.toContain('disagree');
  }
  const alone = { ...env, ROLLUP_INTERVALS: 'none' };
  expect((await totals(between(T, T + 10), alone)).rows).toEqual([
    expect.stringContaining(`${row},10,`),
  ]);
});

it('has InfluxDB add up every function of a regular meter, and weight its means', async () => {
  const env = { USAGE_FIELDS: 's:sum+max:required,v:mean+min,l:last:text', ROLLUP_INTERVALS: '1h' };
  const hours = times(72).flatMap((_, hour) => {
    const [v, count] = hour % 2 ? [10, 10] : [2, 30];
    const fields = `s=60,s_max=${hour},v=${v},v_count=${count}i,v_min=${-hour},l="h${hour}",samples=60i`;
    return point('1h', 'a', T - 2880 + hour * 60, fields);
  });
  await influx.write(db, hours);
  expect((await totals({}, env)).lines).toEqual([
    'device,s,v,l,s_max,v_min,samples,expected_samples,warnings',
    'a,1440,4,h71,71,-71,1440,1440,',
  ]);
});

it('counts a minute once, whichever fields it has', async () => {
  await influx.write(db, [
    ...times(10).map((_, i) => point('1m', 'a', T + i, i % 2 ? 'x=1' : 'y=1')),
    point('5m', 'a', T, 'x=2,y=3,samples=5i'),
  ]);
  for (const length of [10, 11]) {
    const { rows } = await totals(between(T, T + length), { USAGE_FIELDS: 'x:sum,y:sum' });
    const lacking = length === 10 ? '' : `${missing(10, 11)}; `;
    expect(rows[0].replaceAll('"', '')).toBe(`a,5,5,10,${length},${lacking}${disagree(5, 10)}`);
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
    const surplus = `"${MISFIT}; ${grouped(all - due)} readings more than one every ${interval} `;
    const { rows } = await totals({ from, to, interval }, env);
    expect(rows).toEqual([
      due < all
        ? expect.stringContaining(`a,${all},${all},${due},${surplus}`)
        : `a,${all},${all},${due},${MISFIT}`,
    ]);
  }
});

it('gives a row to a named device with no data, and counts the others', async () => {
  await influx.write(db, minutes('retired', T - 40 * 1440, [1]));
  const named = await totals({ device: ['typo'] });
  expect(named.rows).toEqual([`typo,,0,1440,${NO_READING}`]);
  expect((await totals({ device: ['typo'], strict: true })).error?.message).toContain('1 row with');
  expect(named.warnings).toContain('Nothing is stored in this range');
  const all = await totals();
  expect(all.lines).toEqual(['device,usage,samples,expected_samples,warnings']);
  expect(all.warnings).toContain('1 device ("retired"), left out');
});

it('warns of a meter or channel that stopped, but not of a slow or moved one', async () => {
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
    'channels,a,96,96,96,',
    `channels,b,80,40,96,${missing(600, 1440, 56)}`,
    `late,c,1400,1400,1440,${missing(1400, 1440)}`,
    'moved,c,50,50,96,',
    'moved,d,46,46,96,',
    'slow,c,4,4,4,',
    `stopped,e,40,40,96,${missing(600, 1440, 56)}`,
  ]);
  expect(error?.message).toContain('Failed by --strict');
  const device = ['slow', 'stopped', 'typo'];
  expect((await totals({ groupBy: 'site', device }, env)).rows).toEqual([
    `,,0,1440,typo: ${NO_READING}`,
    'c,4,4,4,',
    `e,40,40,96,stopped: ${missing(600, 1440, 56)}`,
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
    expect.stringMatching(/^twice,7,7,3,4 readings more than one every 15m .* stored twice$/),
  ]);
});

it('prints 0 for readings that cancel, in whichever order the tiers added them', async () => {
  await influx.write(db, [
    ...minutes('a', T + 4, [0.1, 0.2, -0.3]),
    point('5m', 'a', T, 'usage=0.1,samples=1i'),
    point('5m', 'a', T + 5, `usage=${0.2 - 0.3},samples=2i`),
  ]);
  for (const length of [10, 7]) {
    const { rows } = await totals(between(T, T + length));
    expect(rows).toEqual([expect.stringContaining(`a,0,3,${length},`)]);
    expect(rows[0]).not.toContain('disagree');
  }
});
