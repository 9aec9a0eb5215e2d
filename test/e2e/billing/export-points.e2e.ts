import { UsageError } from '#common';
import { db, exported, influx, isoOf, minutes, T, times, useInflux } from './export-rig';
import { runSluice } from '../../support';

useInflux();

it('prints any resolution under the stored names, as CSV or NDJSON', async () => {
  const env = {
    MEASUREMENT_NAMES: '1m=power,5m=power five',
    DEVICE_TAG: 'meter',
    SAMPLES_FIELD: 'n',
    USAGE_FIELDS: 'wh:sum',
    TIME_ZONE: 'Asia/Seoul',
  };
  await influx.write(db, [
    `power,meter=a,device=x\\,y wh=-0.123456789012345 ${T * 60}`,
    `power\\ five,meter=007 wh=${0.1 + 0.2},n=2i ${T * 60}`,
  ]);
  expect((await exported({}, env)).lines).toEqual([
    'device,tag_device,timestamp,wh',
    'a,"x,y",2024-03-05T09:00:00+09:00,-0.123456789012345',
  ]);
  expect((await exported({ resolution: '5m', format: 'ndjson' }, env)).lines).toEqual([
    '{"device":"007","tag_device":null,"timestamp":"2024-03-05T09:00:00+09:00","wh":0.3,"n":2}',
  ]);
});

it('skips the empty years of a long range, and names a device that has nothing', async () => {
  await influx.write(db, [...minutes('a', T, [1]), ...minutes('a', T + 500_000, [2])]);
  const ever = { from: '2000-01-01', to: '2200-01-01' };
  const { rows, warnings } = await exported({ ...ever, device: ['a', "o'brien"] });
  expect(rows).toEqual([`a,${isoOf(T)},1`, `a,${isoOf(T + 500_000)},2`]);
  expect(warnings).toContain(`nothing in this range for 1 device ("o'brien")`);
});

it('reads no faster than INFLUXDB_READ_RATE', async () => {
  await influx.write(db, minutes('a', T, times(1440)));
  const startMs = performance.now();
  expect((await exported({}, { INFLUXDB_READ_RATE: '40' })).rows).toHaveLength(1440);
  // 24 reads, of which the burst allows 4 or 5.
  expect(performance.now() - startMs).toBeGreaterThan(450);
});

it('writes a CSV that replay reads back to the same readings', async () => {
  const ids = ['007', '541448820000123456', '=1+"1"', 'a;b', '서울'];
  await influx.write(
    db,
    ids.flatMap((id) => minutes(`${id.replace('=', '\\=')},site=-x`, T, [-1.5])),
  );
  const input = (await exported({})).lines.join('\n');
  const args = ['replay', '-', '--input-format', 'csv', '--tag', 'site=site', '--dry-run'];
  const { stdout, code } = await runSluice(args, { input });
  expect(code).toBe(0);
  for (const id of ids) expect(stdout).toContain(`"deviceId":${JSON.stringify(id)}`);
  expect(stdout.match(/"site":"-x"/g)).toHaveLength(ids.length);
  expect(stdout.match(/"usage":-1.5/g)).toHaveLength(ids.length);
});

it.each([
  [{ resolution: '1h' }, /not stored; give one of 1m, 5m/],
  [{ interval: '15m' }, /needs --totals or --gaps/],
  [{ gaps: true, interval: '15' }, /written like 5m/],
  [{ gaps: true, interval: '7m' }, /does not divide a day/],
])('takes %j for wrong usage', async (options, message) => {
  const { error } = await exported(options);
  expect(error).toBeInstanceOf(UsageError);
  expect(error?.message).toMatch(message);
});
