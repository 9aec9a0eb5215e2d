import { faults, freePort, LOOPBACK, readOf, startSluice } from '../../support';
import { DAY, db, envWith, influx, minutes, proxy, run, T, useInflux, verify } from './verify-rig';

useInflux();

it('fails under the wrong device tag', async () => {
  await influx.write(db, `usage_1m,meter=a usage=1 ${T * 60}`);
  expect(await run(DAY)).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('DEVICE_TAG=meter'),
  });
});

it('fails when InfluxDB is away', async () => {
  const away = await run(DAY, { INFLUXDB_URL: `http://${LOOPBACK}:${await freePort()}` });
  expect(away).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot be reached') });
});

it('fails when a read is refused midway, with the JSON still whole', async () => {
  await influx.write(db, minutes('a', T, [1]));
  proxy.on(readOf('usage_5m'), faults.reply(403));
  expect(await verify(DAY)).toMatchObject({ code: 1, summary: { complete: false } });
});

it.each([
  [['--from', '05/03/2024', '--to', '2024-03-06'], /--from: "05\/03\/2024"/],
  [['--from', '2024-03-05', '--to', '2024-03-05'], /must be later/],
])('fails on the range %j', async (args, message) => {
  expect(await run(args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

it('fails when its reader leaves, and so gives no verdict that it has not reached', async () => {
  await influx.write(db, minutes('a', T, [1]));
  const child = startSluice(['verify', ...DAY], { env: envWith({}) });
  child.process.stdout.destroy();
  expect(await child.exited).toMatchObject({ code: 1 });
  expect(child.tail).toBe('');
});

it('blames the settings for a field that is nowhere, and not for one that only rollups still hold', async () => {
  const env = { USAGE_FIELDS: 'usage:sum,gas:sum' };
  await influx.write(db, minutes('a', T, [1]));
  expect((await run(DAY, env)).stderr).toContain('no field gas');
  await influx.write(db, `usage_5m,device_id=a usage=1,gas=1,samples=1i ${(T - 5000) * 60}`);
  expect((await run(DAY, env)).stderr).not.toContain('no field gas');
});
