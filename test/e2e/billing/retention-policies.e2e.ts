import { runSluice } from '../../support';
import {
  DAY,
  db,
  envWith,
  influx,
  minutes,
  ones,
  rollup,
  run,
  stored,
  T,
  useInflux,
  verify,
} from './verify-rig';

useInflux();

it('verifies, repairs and totals InfluxDB buckets that are not the default policy', async () => {
  const [raw, kept] = [await influx.createPolicy(db, 'raw'), await influx.createPolicy(db, 'kept')];
  const env = { INFLUXDB_BUCKET: raw, INFLUXDB_ROLLUP_BUCKET: kept };
  await influx.write(raw, [...minutes('a,site=x', T, ones(10)), ...minutes('b', T, ones(5))]);
  await influx.write(kept, rollup('b', T + 2, 'usage=5,samples=5i'));

  const { summary } = await verify([...DAY, '--repair'], env);
  expect(summary).toMatchObject({ devices: 2, repaired: 2, remaining: 2 });
  expect(summary.deleteStatements).toHaveLength(1);
  await influx.query(db, summary.deleteStatements[0]);
  expect(await run([...DAY, '--repair'], env)).toMatchObject({ code: 0 });
  expect(await stored('usage_5m', kept)).toEqual(new Array(3).fill([5, 5]));

  expect(await runSluice(['export', ...DAY, '--totals'], { env: envWith(env) })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /^device,site,usage,samples,expected_samples,warnings\na,x,10,10,1440,.*missing from 2024-03-05T10:10.*\nb,,5,5,1440,.*missing from 2024-03-05T10:05.*\n$/,
    ),
  });
});
