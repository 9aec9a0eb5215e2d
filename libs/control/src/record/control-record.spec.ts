import { LAYOUT_SETTINGS, loadSettings } from '#config';
import { MemoryRecords, MemoryRecordServer } from '../../../../test/support/memory-records';
import { claimLayout, describeStored, reviseLayouts } from '../layout/agreement';
import { migrated } from './changes';
import { ControlRecord } from './control-record';
import { FakeClock } from '../../../../test/support/fake-clock';

const MAIN = 'db/autogen';
const LONG = 'db/long';
const DAY_MS = 86_400_000;
const REGISTER = { USAGE_FIELDS: 'kwh:register' };

function world() {
  const clock = new FakeClock();
  const server = new MemoryRecordServer(clock);
  function connect(env: Record<string, string> = {}, minutes = MAIN, rollups = minutes) {
    const { settings } = loadSettings([...LAYOUT_SETTINGS, 'WRITER_GROUP'], {
      env,
      directory: __dirname,
    });
    return new ControlRecord(new MemoryRecords(server, { minutes, rollups }), settings, clock);
  }
  /** Writes a layout record as 0.1 did. */
  function format2(change: object = {}, { group = 'default', revision = 1, bucket = MAIN } = {}) {
    const layout = {
      fields: ['usage:sum'],
      tiers: ['1m', '5m'].map((name) => ({ name, measurement: `usage_${name}` })),
      deviceTag: 'device_id',
      samplesField: 'samples',
      zone: 'UTC',
      journal: 'off',
      timestampMarks: 'start',
      registerGap: '7d',
      state: 'complete',
      formerFields: [],
      formerMeasurements: [],
      ...change,
    };
    server.add(bucket, group, { revision, layout: JSON.stringify(layout) });
  }
  return { clock, server, connect, format2 };
}

const problemsOf = async (control: ControlRecord) => (await claimLayout(control)).problems;
const matching = (pattern: RegExp) => [expect.stringMatching(pattern)];

async function migrate(control: ControlRecord) {
  const wanted = await control.wanted();
  await reviseLayouts(control, (layout) => migrated(layout, wanted, 'complete'));
}

describe('the control record', () => {
  test('keeps what each of several writers changes at the same moment', async () => {
    const { connect } = world();
    await Promise.all(
      ['a', 'b', 'c'].map((WRITER_GROUP) => claimLayout(connect({ WRITER_GROUP }))),
    );
    const { layouts } = await connect().read();
    expect(layouts.map(({ group }) => group).sort()).toEqual(['a', 'b', 'c']);
  });

  test('refuses a rollup bucket that is set, changed or unset, until a migration', async () => {
    const { connect } = world();
    await claimLayout(connect());
    for (const [from, to] of [
      [MAIN, LONG],
      [LONG, 'other/autogen'],
      ['other/autogen', MAIN],
    ]) {
      const moved = connect({}, MAIN, to);
      expect(await problemsOf(moved)).toEqual(
        matching(RegExp(`INFLUXDB_ROLLUP_BUCKET ${from}, but the settings give ${to}.*migrate`)),
      );
      await migrate(moved);
      expect(await problemsOf(moved)).toEqual([]);
      expect(await problemsOf(connect({}, MAIN, from))).toHaveLength(1);
    }
  });

  test('is found after another policy was made the default', async () => {
    const { connect } = world();
    await claimLayout(connect());
    const moved = connect({}, 'db/month');
    Object.assign(moved.records, { otherPolicies: [MAIN] });
    expect((await problemsOf(moved))[0]).toContain(
      'INFLUXDB_BUCKET db/autogen, but the settings give db/month',
    );
  });

  test('follows a backup that is restored under another name', async () => {
    const { connect, server } = world();
    await claimLayout(connect({}, MAIN, LONG));
    for (const [name, entries] of [...server.entries]) server.entries.set(`new${name}`, entries);
    expect(await problemsOf(connect({}, `new${MAIN}`, `new${LONG}`))).toEqual([]);
    expect(
      await problemsOf(connect({ TIME_ZONE: 'Asia/Seoul' }, `new${MAIN}`, `new${LONG}`)),
    ).toHaveLength(1);
  });

  test("outlasts the minutes' retention and a long stop beside the rollups", async () => {
    const { connect, server, clock } = world();
    server.keepMinutes.set(MAIN, 60);
    await claimLayout(connect({}, MAIN, LONG));
    await clock.advance(400 * DAY_MS);
    expect(await problemsOf(connect({ USAGE_FIELDS: 'usage:max' }, MAIN, LONG))).toHaveLength(1);
  });

  test('is copied after a quarter of the retention, or a day', async () => {
    const { connect, server, clock } = world();
    server.keepMinutes.set(MAIN, 60);
    const control = connect({}, MAIN, LONG);
    const { state } = await claimLayout(control);
    const copiesAfter = async (ms: number) => {
      await clock.advance(ms);
      await control.renew(state);
      return [MAIN, LONG].map((bucket) => server.kept(bucket).length);
    };
    expect(await copiesAfter(14 * 60_000)).toEqual([1, 1]);
    expect(await copiesAfter(2 * 60_000)).toEqual([2, 1]);
    expect(await copiesAfter(DAY_MS)).toEqual([1, 2]);
  });

  test('is not turned back by a renewal that lands after a later revision', async () => {
    const { connect, server, clock } = world();
    await claimLayout(connect());
    const [old] = server.kept(MAIN);
    await migrate(connect({ USAGE_FIELDS: 'usage:max' }));
    await clock.advance(10_000);
    server.add(MAIN, old.group, old.fields);
    expect(await problemsOf(connect())).toHaveLength(1);
    // Now the late copy is the only one of the last sixty days.
    await clock.advance(60 * DAY_MS - 5000);
    expect(await problemsOf(connect())).toHaveLength(1);
  });

  test('is believed over the data, and refused if a later release wrote it', async () => {
    const { connect, server } = world();
    await claimLayout(connect(REGISTER));
    server.columns.push(['kwh'], ['kwh', 'samples']);
    server.minutes.push([], [[3]]);
    expect(await problemsOf(connect(REGISTER))).toEqual([]);
    server.add(MAIN, 'default', { revision: 9, control: '{"format":4}' });
    await expect(claimLayout(connect(REGISTER))).rejects.toThrow('this release cannot read');
  });
});

describe('the records of an earlier release', () => {
  test('are taken over once, in their own series, and then no longer read', async () => {
    const { connect, server, format2 } = world();
    format2({ zone: 'Asia/Seoul' }, { revision: 1 });
    format2({ formerMeasurements: ['old'] }, { revision: 2 });
    format2({}, { group: 'east', revision: 5 });
    const fields = { revision: 3, state: 'settled', shard: 'a', shards: 'a,b' };
    server.formerPlacements = [
      { group: '', atMs: 1, fields },
      { group: '', atMs: 7_258_118_402_000, fields: { state: 'moving', shard: 'a', shards: 'a' } },
    ];
    server.full = true;
    expect(await describeStored(connect())).toMatchObject({ problems: [], recorded: true });
    expect(server.kept(MAIN)).toHaveLength(3);

    const { problems, notices } = await claimLayout(connect());
    expect([problems, notices]).toEqual([
      [],
      expect.arrayContaining(['JOURNAL changes from off to auto']),
    ]);
    const control = connect();
    expect(await control.read()).toMatchObject({
      revision: 6,
      inherited: false,
      placement: { state: 'settled', shard: 'a', shards: ['a', 'b'] },
      layouts: [{ group: 'default', formerMeasurements: ['old'] }, { group: 'east' }],
    });
    expect(control.records).toMatchObject({ reads: 1 });
    const refusals = server
      .kept(MAIN)
      .slice(3)
      .map(({ group, fields }) => [group, JSON.parse(String(fields.layout)).deviceTag]);
    expect(refusals).toEqual(
      ['default', 'east'].map((group) => [group, expect.stringContaining('upgrade this program')]),
    );
  });

  test.each(['kwh:register', 'kwh:counter'])(
    'with %s need one migration, in any group',
    async (entry) => {
      const { connect, server, format2 } = world();
      format2({ fields: [entry] });
      for (const WRITER_GROUP of ['default', 'new'])
        expect(await problemsOf(connect({ ...REGISTER, WRITER_GROUP }))).toEqual(
          matching(/register kwh.*`sluice migrate`/),
        );
      expect(server.kept(MAIN)).toHaveLength(1);
      await migrate(connect(REGISTER));
      expect(await problemsOf(connect(REGISTER))).toEqual([]);
    },
  );

  test('with a register that has left the settings need a migration only when it returns', async () => {
    const { connect, format2 } = world();
    format2({ formerFields: ['kwh:register'] });
    expect(await problemsOf(connect())).toEqual([]);
    expect(await problemsOf(connect({ USAGE_FIELDS: 'usage:sum,kwh:register' }))).toEqual(
      matching(/migrate/),
    );
  });

  test("may be absent, and a register's rollups then ask for the migration", async () => {
    const { connect, server } = world();
    server.columns.push(['kwh', 'usage'], ['usage', 'samples']);
    expect((await describeStored(connect(REGISTER))).problems).toEqual([]);
    server.columns[1].push('kwh');
    expect(await problemsOf(connect(REGISTER))).toEqual(matching(/register kwh.*`sluice migrate`/));
    await migrate(connect(REGISTER));
    expect(await problemsOf(connect(REGISTER))).toEqual([]);
  });

  test('say where the rollups are by where they lie', async () => {
    const { connect, format2 } = world();
    format2();
    expect(await problemsOf(connect({}, MAIN, LONG))).toEqual(
      matching(/INFLUXDB_ROLLUP_BUCKET db\/autogen/),
    );
    format2({}, { bucket: LONG });
    expect(await problemsOf(connect({}, MAIN, LONG))).toEqual([]);
  });

  test('count again after that release has migrated the data back', async () => {
    const { connect, format2 } = world();
    await claimLayout(connect(REGISTER));
    format2({ fields: ['kwh:register'] }, { revision: 3 });
    expect(await problemsOf(connect(REGISTER))).toEqual(matching(/register kwh/));
  });
});
