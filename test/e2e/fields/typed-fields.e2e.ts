import { TEN } from '../../support/meters';
import { useRigs } from '../../support/suite';

const USAGE_FIELDS = 'power:mean+max:required,status:last:text,relay:last:bool';
const newRig = useRigs({
  env: { USAGE_FIELDS, ROLLUP_INTERVALS: '5m,1h', ROLLUP_FLUSH_INTERVAL_MS: 20 },
});

const AWKWARD = '=1+1 "a",b=c\r\nusage_1m,device_id=x power=1 \\n é😀\\';
const iso = (seconds: number) => new Date(seconds * 1000).toISOString();
const RANGE = ['--from', iso(TEN), '--to', iso(TEN + 3600)];
const reading = (second: number, values: object) => ({
  deviceId: 'm',
  timestamp: TEN + second,
  ...values,
});
const point = (minute: number, values: object) => ({
  device_id: 'm',
  time: TEN + 60 * minute,
  ...values,
});

test('texts, booleans and further functions are stored, verified, repaired and exported', async () => {
  const rig = await newRig();
  await rig.startWorker();
  await rig.publish([
    reading(0, { power: 1, status: '007', relay: true }),
    reading(60, { power: 5, status: '1e999', relay: false }),
    reading(300, { power: 9, status: AWKWARD }),
  ]);
  await rig.allAcked();
  // A new worker has nothing in its cache, so it must read the stored texts.
  await rig.workers[0].kill();
  const worker = await rig.startWorker();
  await rig.publish(reading(360, { power: 1, relay: 'on' }), reading(420, { watts: 3, relay: 1 }));
  await rig.allAcked();
  expect(worker.tail).toContain('power is required');
  await worker.kill();

  const fives = [
    point(0, { power: 3, power_count: 2, power_max: 5, status: '1e999', relay: false, samples: 2 }),
    point(5, { power: 5, power_count: 2, power_max: 9, status: AWKWARD, relay: true, samples: 3 }),
  ];
  expect(await rig.points('usage_5m')).toEqual(fives);
  expect(await rig.points('usage_1h')).toEqual([
    point(0, { power: 4, power_count: 4, power_max: 9, status: AWKWARD, relay: true, samples: 5 }),
  ]);

  await rig.influx.write(rig.database, `usage_5m,device_id=m status="2e999",power_max=6 ${TEN}`);
  const repair = await rig.sluice(['verify', ...RANGE, '--repair', '--json']);
  expect(JSON.parse(repair.stdout).findings).toMatchObject([
    { kind: 'wrong-values', repaired: true },
  ]);
  expect(await rig.points('usage_5m')).toEqual(fives);

  const [totals, check] = await Promise.all([
    rig.sluice(['export', ...RANGE, '--totals']),
    rig.sluice(['check'], { env: { USAGE_FIELDS: 'power:mean+max,status:last,relay:last:text' } }),
  ]);
  // A spreadsheet reads ="..." as a text, whatever it holds, and CSV quotes that once more.
  const quoted = (text: string) => `"${text.replaceAll('"', '""')}"`;
  expect(totals.stdout).toContain('device,power,status,relay,power_max,samples,');
  expect(totals.stdout).toContain(`m,4,${quoted(`=${quoted(AWKWARD)}`)},true,9,5,`);
  expect(check.code).toBe(1);
  expect(check.stdout).toContain('USAGE_FIELDS=power:mean+max,status:last:text,relay:last:bool');
});

test.each(['1m', '1s'])('line protocol keeps its texts under JOURNAL=%s', async (JOURNAL) => {
  const rig = await newRig({ env: { JOURNAL, MESSAGE_FORMAT: 'line-protocol' } });
  const publish = async (publishedSecond: number, second: number, fields: string) => {
    const line = Buffer.from(`e,device_id=m ${fields} ${TEN + second}`);
    rig.standIn.publish(rig.feed.topic, line, { publishTimeMs: (TEN + publishedSecond) * 1000 });
    await rig.allAcked();
  };
  await rig.startWorker();
  await publish(200, 30, `power=2,status="${AWKWARD.replace(/["\\]/g, '\\$&')}",relay=f`);
  // An older version, and then an earlier second, arrive late. Neither may replace the text.
  await publish(100, 30, 'power=8,status="older",relay=t');
  await publish(100, 10, 'power=2,status="earlier",relay=t');

  const values = { power: 2, status: AWKWARD, relay: false };
  expect(await rig.points('usage_1m')).toEqual([point(0, values)]);
  expect(await rig.points('usage_1h')).toMatchObject([{ ...values, power_max: 2 }]);
  const verified = await rig.sluice(['verify', ...RANGE, '--json']);
  expect([verified.code, JSON.parse(verified.stdout).findings]).toEqual([0, []]);
});
