import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, LOOPBACK, runSluice, tempDir } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs();

function saved(name: string, content: string) {
  const path = join(tempDir('replay'), name);
  writeFileSync(path, content);
  return path;
}

const reading = '{"deviceId":"m", "timestamp":"2025-01-01T00:00:00Z", "usage":1.10}';

describe('what is replayed is what is stored', () => {
  it('stores a local export through the repeated hour, on a worker with no zone', async () => {
    const rig = await newRig();
    const rows = ['01:59', '02:00', '02:01', '02:00', '02:01'].map(
      (time, i) => `26.10.2025;${time};="007";${i},5`,
    );
    const file = saved(
      'export.csv',
      ['\ufeffExport', 'Datum;Zeit;Zähler;kWh', ...rows].join('\r\n'),
    );
    const flags =
      '--time datum+zeit --device-column ZÄHLER --field usage=kWh --repeated-hour in-order --json';
    const [{ code, stdout }] = await Promise.all([
      rig.sluice(['replay', file, '--topic', rig.feed.topic, ...flags.split(' ')], {
        env: { TIME_ZONE: 'Europe/Berlin' },
      }),
      rig.startWorker(),
    ]);
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ messages: 1, rows: 5, skippedRows: 1 });
    await rig.allAcked();
    expect(await rig.points('usage_5m')).toMatchObject([
      { device_id: '007', usage: 0.5, samples: 1 },
      { device_id: '007', usage: 4, samples: 2 },
      { device_id: '007', usage: 8, samples: 2 },
    ]);
  });

  it('dates a pulled message by when it was first published', async () => {
    const mapping = saved(
      'm.jsonata',
      '{"deviceId": attributes.id, "timestamp": publishTime, "usage": data.w}',
    );
    const rig = await newRig({ env: { MESSAGE_MAPPING_FILE: mapping } });
    const message = {
      data: btoa('{"w":3}'),
      attributes: { id: 'm' },
      publishTime: '2025-01-01T00:00:07Z',
    };
    const file = saved('pulled.json', JSON.stringify([{ ackId: 'a', message }], null, 2));
    await Promise.all([rig.sluice(['replay', file, '--topic', rig.feed.topic]), rig.startWorker()]);
    await rig.allAcked();
    expect(
      await rig.query(`SELECT * FROM usage_1m WHERE time = '2025-01-01T00:00:00Z'`),
    ).toMatchObject([{ device_id: 'm', usage: 3 }]);
  });

  it('publishes thousands of piped lines unchanged, the bad one too', async () => {
    const rig = await newRig();
    const sent = [
      ...Array.from({ length: 5000 }, (_, i) => reading.replace('"m"', `"m${i}"`)),
      '{"cut',
    ];
    const args = ['replay', '-', '--topic', rig.feed.topic, '--attribute', 'run=7'];
    const { code, stdout } = await rig.sluice(args, { input: sent.join('\n') });
    expect([code, stdout]).toEqual([0, expect.stringContaining('Published 5,001 messages')]);
    const pulled = await rig.feed.drain();
    expect(pulled.map(({ data }) => data.toString()).sort()).toEqual(sent.sort());
    expect(pulled[0].attributes).toEqual({ run: '7' });
  });
});

describe('a replay that cannot be done', () => {
  const file = saved('one.ndjson', reading);

  it('publishes nothing when a later file is ambiguous', async () => {
    const rig = await newRig();
    const csv = saved('a.csv', 'deviceId;timestamp;usage\nm;1735689600;1,234\n');
    const { code, stderr } = await rig.sluice(['replay', file, csv, '--topic', rig.feed.topic]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/a\.csv, line 2: .*--decimal/)]);
    expect(await rig.feed.drain()).toEqual([]);
  });

  it('names a topic that is missing', async () => {
    const rig = await newRig();
    const { code, stderr } = await rig.sluice(['replay', file, '--topic', 'absent']);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/topics\/absent: .*not exist/)]);
  });

  it('ends when the emulator is down', async () => {
    const env = {
      PUBSUB_PROJECT_ID: 'demo',
      PUBSUB_EMULATOR_HOST: `${LOOPBACK}:${await freePort()}`,
    };
    const { code, stderr } = await runSluice(['replay', file, '--topic', 'usage'], { env });
    expect([code, stderr]).toEqual([1, expect.stringContaining('0 of 1 message confirmed')]);
  });

  it('refuses to leave the emulator unasked, before it contacts anything', async () => {
    const env = { PUBSUB_PROJECT_ID: 'billing' };
    const { code, stderr } = await runSluice(['replay', file, '--topic', 'usage'], { env });
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/topic usage .*project billing.*--yes/),
    ]);
  });

  it('refuses a flag that would do nothing', async () => {
    const { code, stderr } = await runSluice(['replay', file, '--dry-run', '--time-format', 'X']);
    expect([code, stderr]).toEqual([2, expect.stringContaining('--time-format is for CSV')]);
  });

  it('exits 2 on wrong usage', async () => {
    for (const flags of [[], ['--dry-run', '--rate', '0']]) {
      expect((await runSluice(['replay', file, ...flags])).code).toBe(2);
    }
  });
});

it('a dry run needs no settings, and prints only the messages on stdout', async () => {
  const { code, stdout } = await runSluice(['replay', saved('a.ndjson', reading), '--dry-run']);
  expect([code, stdout]).toEqual([0, `${reading}\n`]);
});
