// Each folder of test/cases is a test. See docs/reference/replay-tests.md.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import {
  faults,
  freePort,
  type Rig,
  runSluice,
  startSluice,
  tempDir,
  writeOf,
} from '../../support';
import { InfluxdV2 } from '../../support/influxd/v2';
import { useRigs } from '../../support/suite';

const CASES = join(__dirname, '../../cases');
const READING = '{"deviceId": "a b", "timestamp": "2025-07-01T10:00:00Z", "usage": 1}';
const newRig = useRigs({ pubsub: 'any' });

function writeFiles(folder: string, files: Record<string, string[]>) {
  for (const [name, lines] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), lines.join('\r\n'));
  }
}

/** Counts what `sluice test` has made and not removed. */
async function leftOver({ pubsub, influx }: Rig) {
  const project = 'projects/sluice-test';
  const [subscriptions] = await pubsub.subscriberClient.listSubscriptions({ project });
  // On 2.x a database is only a mapping, and it is the InfluxDB bucket that must go.
  const databases =
    influx instanceof InfluxdV2
      ? (await influx.api<{ buckets: { name: string }[] }>('GET', 'buckets?limit=100')).buckets
      : await influx.query('', 'SHOW DATABASES');
  return [...subscriptions, ...databases].filter(({ name }) =>
    String(name).includes('sluice_test_'),
  );
}

it.each(readdirSync(CASES))('%s', async (name) => {
  const { code, stdout, stderr } = await (await newRig()).sluice(['test', name], { cwd: CASES });
  expect(stdout + stderr).toBe(`PASS ${name}\n1 passed\n`);
  expect(code).toBe(0);
});

it('shows each way in which a case can differ, and mends them with --update', async () => {
  const rig = await newRig({ env: { MEASUREMENT_PREFIX: 'not_the_cases' } });
  writeFiles(rig.cwd, {
    '.env': ['USAGE_FIELDS=not_the_cases:sum'],
    'cases/1/settings.env': [`INFLUXDB_BUCKET=${rig.database}`, 'TIMEZONE=UTC'],
    'cases/1/messages.ndjson': [
      READING,
      '{"deviceId": "a b", "timestamp": "2025-07-01T10:01:00Z", "usage": 2}',
      '{"deviceId": "a b", "timestamp": "2025-07-01T10:02:00Z", "usage": "high"}',
    ],
    'cases/1/expected.lp': [
      '\uFEFF# As saved on Windows.',
      'usage_1m,device_id=a\\ b usage=1.5 2025-07-01T10:00Z',
      'usage_1m,device_id=a\\ b usage=3 1751364120',
      'usage_5m,device_id=a\\ b usage=3,samples=2 2025-07-01T10:00Z',
    ],
    'cases/1/expected-dead-letters.txt': ['bad-value: low'],
    'cases/2/settings.env': ['USAGE_FIELDS=note:last:text,on:last:bool'],
    'cases/2/messages.ndjson': [
      JSON.stringify({ ...JSON.parse(READING), note: 'a\r\n# "b" \\n', on: true }),
    ],
    'wrong/settings/messages.ndjson': [READING],
    'wrong/settings/expected.lp': [],
    'wrong/settings/settings.env': ['TIME_ZONE=Mars'],
    'wrong/unnamed/readings.ndjson': [READING],
  });

  const failed = await rig.sluice(['test', 'cases', 'wrong']);
  expect(failed.stdout.split('\n')).toEqual([
    'FAIL cases/1',
    '  expected.lp differs (- expected, + found):',
    '  - usage_1m,device_id=a\\ b usage=1.5 2025-07-01T10:00Z',
    '  + usage_1m,device_id=a\\ b usage=1 2025-07-01T10:00Z',
    '  + usage_1m,device_id=a\\ b usage=2 2025-07-01T10:01Z',
    '  - usage_1m,device_id=a\\ b usage=3 2025-07-01T10:02Z',
    '  - usage_5m,device_id=a\\ b samples=2,usage=3 2025-07-01T10:00Z',
    '  + usage_5m,device_id=a\\ b samples=2i,usage=3 2025-07-01T10:00Z',
    '  expected-dead-letters.txt differs (- expected, + found):',
    '  - bad-value: low',
    expect.stringMatching(/^ {2}\+ bad-value: .*high/),
    'FAIL cases/2',
    expect.stringMatching(/has no expected.lp; --update/),
    'FAIL wrong/settings',
    '  The settings are wrong:',
    expect.stringMatching(/TIME_ZONE .*Mars/),
    'FAIL wrong/unnamed',
    expect.stringContaining('has no messages* file'),
    '4 failed',
    '',
  ]);
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('mean TIME_ZONE?') });

  const updated = await rig.sluice(['test', 'cases', '--update']);
  expect(updated).toMatchObject({ code: 0, stdout: expect.stringMatching(/\n2 updated\n$/) });
  const written = (name: string) => readFileSync(join(rig.cwd, 'cases', name), 'utf8').split('\n');
  expect(written('1/expected.lp')).toEqual([
    '# As saved on Windows.',
    'usage_1m,device_id=a\\ b usage=1 2025-07-01T10:00Z',
    'usage_1m,device_id=a\\ b usage=2 2025-07-01T10:01Z',
    'usage_5m,device_id=a\\ b samples=2i,usage=3 2025-07-01T10:00Z',
    '',
  ]);
  expect(written('1/expected-dead-letters.txt')).toEqual(['bad-value', '']);
  expect(written('2/expected.lp')[0]).toBe(
    String.raw`usage_1m,device_id=a\ b note="a\r\n# \"b\" \\n",on=true 2025-07-01T10:00Z`,
  );
  expect(existsSync(join(rig.cwd, 'cases/2/expected-dead-letters.txt'))).toBe(false);
  expect(await rig.sluice(['test', 'cases'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/\n2 passed\n$/),
  });

  expect(await rig.points('usage_1m')).toEqual([]);
  expect(await leftOver(rig)).toEqual([]);
});

it('removes what it made when it is interrupted', async () => {
  const rig = await newRig();
  const held = rig.proxy.on(writeOf('usage_1m'), faults.hold());
  writeFiles(rig.cwd, {
    'case/messages.ndjson': [READING],
    'case/expected.lp': [],
    'case/settings.env': ['SHUTDOWN_TIMEOUT_SECONDS=1'],
  });
  const run = startSluice(['test', join(rig.cwd, 'case')], { env: rig.env });
  await run.until(() => held.hits.length > 0);
  expect(await leftOver(rig)).toHaveLength(2);
  run.signal('SIGINT');
  expect((await run.exited).code).toBe(130);
  expect(await leftOver(rig)).toEqual([]);
});

it('refuses to run without the emulator, or without a case', async () => {
  const env = { PUBSUB_PROJECT_ID: 'real', INFLUXDB_URL: `http://127.0.0.1:${await freePort()}` };
  expect(await runSluice(['test', CASES], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('set PUBSUB_EMULATOR_HOST'),
  });
  expect(await runSluice(['test', tempDir('empty')], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('holds no case'),
  });
});
