import { minuteOf } from '../influxdb/influx-rig';
import { useRigs } from '../../support/suite';

const newRig = useRigs({
  proxy: false,
  env: { ROLLUP_INTERVALS: '5m,1h', ROLLUP_FLUSH_INTERVAL_MS: 20 },
});
const T = minuteOf('2024-03-05T10:00');
const VERIFY = ['verify', '--from', '2024-03-05', '--to', '2024-03-06'];

it('a repair leaves every tier exact while a worker corrects the same hours', async () => {
  const rig = await newRig();
  const devices = ['a', 'b', 'c'];
  const history = [...Array(120).keys()].flatMap((i) =>
    devices.map((id) => `usage_1m,device_id=${id} usage=1 ${(T + i) * 60}`),
  );
  await rig.influx.write(rig.database, history);
  await rig.startWorker();

  const repair = { running: true };
  const env = { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 100 };
  const repaired = rig
    .sluice([...VERIFY, '--repair'], { env })
    .finally(() => (repair.running = false));
  for (let sent = 0; repair.running; sent++) {
    // Only odd windows, so that the even ones are the repair's alone.
    const timestamp = (T + ((sent * 70) % 120) + 5 + (sent % 5)) * 60;
    await rig.publish({ deviceId: devices[sent % 3], timestamp, usage: sent });
    await rig.allAcked();
  }

  expect((await repaired).stdout).toMatch(/[1-9]\d* repaired/);
  expect(await rig.checkRollups()).toEqual({ windows: 72, differences: [] });
  expect(await rig.checkRollups({ interval: '1h' })).toEqual({ windows: 6, differences: [] });
  expect(await rig.sluice(VERIFY)).toMatchObject({ code: 0 });
});
