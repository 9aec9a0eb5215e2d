// Opens data that the releases really wrote. released/README.md says how it was recorded.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Env, Rig } from '../../support';
import { refusal, run, store, useConcurrentRigs } from './changes-rig';

const newRig = useConcurrentRigs();
const MIDNIGHT = Date.UTC(2026, 6, 1) / 1000;
const DAY = 86_400;
const RANGE = '--from 2026-07-01 --to 2026-07-06';
const REGISTER = { USAGE_FIELDS: 'energy:register' };

interface Loading {
  /** Where the rollups, the hints and the record go. */
  readonly rollups?: string;
  /** Minutes and journal points before this second are left out, as retention would leave them. */
  readonly minutesFrom?: number;
}

async function load(
  rig: Rig,
  recording: string,
  { rollups = rig.database, minutesFrom = 0 }: Loading = {},
) {
  const lines = readFileSync(join(__dirname, 'released', `${recording}.txt`), 'utf8')
    .trim()
    .split('\n');
  const isReading = (line: string) => /^usage_(1m|journal|writers),/.test(line);
  const kept = lines.filter(
    (line) => isReading(line) && Number(line.slice(-19, -9)) >= minutesFrom,
  );
  await rig.influx.write(rig.database, kept, 'ns');
  await rig.influx.write(
    rollups,
    lines.filter((line) => !isReading(line)),
    'ns',
  );
}

async function released(recording: string, env: Env = {}) {
  const rig = await newRig({ ROLLUP_INTERVALS: '5m,1d', ...env });
  await load(rig, recording);
  return rig;
}

async function days(rig: Rig, deviceId: string, field: string, bucket = rig.database) {
  const points = await rig.influx.points(bucket, 'usage_1d');
  return points.filter((point) => point.device_id === deviceId).map((point) => point[field]);
}

/** The warnings of each device's total over all five days. */
async function warnings(rig: Rig, env: Env = {}): Promise<Record<string, string>> {
  const { stdout } = await rig.sluice(['export', ...RANGE.split(' '), '--totals'], { env });
  return Object.fromEntries(stdout.split('\n').map((row) => [row.split(',')[0], row]));
}

describe('without registers, no migration is needed', () => {
  test.concurrent.each(['63848f5', 'bbaf715'])(
    'the sums and dead letters of %s',
    async (release) => {
      const rig = await released(`${release}/sums`);
      cpSync(join(__dirname, 'released', release, 'letters'), join(rig.cwd, 'dead-letters'), {
        recursive: true,
      });
      await store(rig, [{ deviceId: 'sums', timestamp: MIDNIGHT + 60, usage: 100 }]);
      expect(await days(rig, 'sums', 'usage')).toEqual([121, 7, 11, 15, 9]);
      expect(await run(rig, `verify ${RANGE}`)).toContain('Checked 14 windows of 1 device');
      expect(await run(rig, 'dead-letters list')).toContain('bad-tag');
    },
  );

  test.concurrent('a journal of seconds', async () => {
    const rig = await released('bbaf715/seconds', { JOURNAL: '1s' });
    await store(rig, [{ deviceId: 'seconds', timestamp: MIDNIGHT + 10, usage: 1 }]);
    expect(await days(rig, 'seconds', 'usage')).toEqual([41]);
    expect(await run(rig, `verify ${RANGE}`)).toContain('Checked 16 windows of 2 devices');
  });
});

describe('with registers, one migration is', () => {
  test.concurrent.each(['63848f5', 'bbaf715'])('enough for the counters of %s', async (release) => {
    const rig = await released(`${release}/counter`, REGISTER);
    expect(await refusal(rig)).toContain('sluice migrate');
    await run(rig, 'migrate --yes');
    await store(rig, [{ deviceId: 'steady', timestamp: MIDNIGHT + 5 * DAY, energy: 1300 }]);
    expect(await days(rig, 'steady', 'energy')).toEqual([3, 12, 48, 192, 45, 0]);
    expect(await days(rig, 'dip', 'energy')).toEqual([2, 2, 2, 2, 0]);
    expect(await rig.points('usage_hints')).toEqual([]);
    const { findings } = JSON.parse(await run(rig, `verify ${RANGE} --json`));
    expect(findings.map(({ device, kind }: Record<string, string>) => `${device} ${kind}`)).toEqual(
      ['dip passed-over', 'dip passed-over', 'swap fall'],
    );
    expect(await run(rig, 'migrate')).toContain('nothing to migrate');
  });

  const MIXED = { USAGE_FIELDS: 'energy:register,usage:sum', JOURNAL: '1m' };

  test.concurrent('exact at the end of a closed period, whose hints become events', async () => {
    const rig = await released('bbaf715/register', { ...MIXED, CLOSED_BEFORE: '2026-07-03' });
    expect(await refusal(rig)).toContain('an earlier release booked');
    expect(await run(rig, 'migrate --yes')).toContain(
      'the new meaning begins at 2026-07-03T00:00:00Z',
    );
    await store(rig, [{ deviceId: 'steady', timestamp: MIDNIGHT + 2 * DAY, energy: 1015 }]);
    expect(await days(rig, 'steady', 'energy')).toEqual([1, 6, 8 + 48, 192, 0]);
    expect(await days(rig, 'sums', 'usage')).toEqual([21, 7, 11, 15, 9]);
    expect(await rig.points('usage_hints')).toEqual([]);
    const rows = await warnings(rig);
    expect(rows.steady).toMatch(
      /^steady,255,.*before 2026-07-03T00:00:00Z were made under earlier settings/,
    );
    expect(rows.swap).toMatch(/earlier release.*2026-07-02T12:00:00Z/);
    expect(rows.dip).toMatch(/^dip,8,.*passed over from 2026-07-04T12:00:00Z/);
    await run(rig, `verify ${RANGE}`);
    const versions = await run(rig, `export ${RANGE} --resolution journal --device sums`);
    expect(versions.match(/^sums,2026-07-01T12:00:00Z/gm)).toHaveLength(2);
  });

  test.concurrent.each([
    ['63848f5/counter', REGISTER],
    ['bbaf715/register', MIXED],
  ])('exact where minutes of %s have expired', async (recording, env) => {
    const rig = await newRig({ ROLLUP_INTERVALS: '5m,1d', ...env });
    const rollups = await rig.influx.createPolicy(rig.database, 'rollups');
    await load(rig, recording, { rollups, minutesFrom: MIDNIGHT + DAY });
    const hours = Math.floor((Date.now() / 1000 - MIDNIGHT - DAY) / 3600) + 1;
    await rig.influx.setRetention(rig.database, { retention: `${hours}h` });
    const settings = { INFLUXDB_ROLLUP_BUCKET: rollups };
    expect(await run(rig, 'migrate --yes', settings)).toContain('minutes have expired');
    await store(
      rig,
      [{ deviceId: 'steady', timestamp: MIDNIGHT + 20 * DAY, energy: 1300 }],
      settings,
    );
    const booked = await days(rig, 'steady', 'energy', rollups);
    expect(booked.reduce((sum: number, step) => sum + Number(step), 0)).toBe(300);
    expect((await warnings(rig, settings)).swap).toContain('earlier settings');
  });
});
