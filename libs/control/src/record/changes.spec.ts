import { LAYOUT_SETTINGS, loadSettings } from '#config';
import { layoutChanges, migrated, recordedSettingsOf, revised } from './changes';
import type { RecordedLayout } from './state';

type Env = Record<string, string>;

const settingsOf = (env: Env) =>
  recordedSettingsOf(loadSettings(LAYOUT_SETTINGS, { env, directory: __dirname }).settings, {
    minutes: 'db',
    rollups: 'ROLLUPS' in env ? env.ROLLUPS : 'db',
  });

/** The record after the settings have been each of these in turn. */
const recordOf = (history: Env[], state: RecordedLayout['state'] = 'complete') =>
  history.reduce<RecordedLayout[]>((old, env) => [revised(old, settingsOf(env), state)], [])[0];

const needsOf = (recorded: RecordedLayout, env: Env) =>
  layoutChanges(recorded, settingsOf(env)).map(({ needs }) => needs);

describe('a change of settings', () => {
  test.each([
    ['USAGE_FIELDS', 'a:sum,b:max', 'b:max,a:sum', undefined],
    ['USAGE_FIELDS', 'a:sum', 'a:sum,b:mean', 'nothing'],
    ['USAGE_FIELDS', 'a:sum,b:mean', 'b:mean', 'nothing'],
    ['USAGE_FIELDS', 'a:sum', 'a:sum:int', 'nothing'],
    ['USAGE_FIELDS', 'a:sum', 'a:sum:int:required', 'nothing'],
    ['USAGE_FIELDS', 'a:mean', 'a:mean+max', 'migration'],
    ['USAGE_FIELDS', 'a:last', 'a:last:text', 'migration'],
    ['USAGE_FIELDS', 'a:last:bool', 'a:last:text', 'migration'],
    ['USAGE_FIELDS', 'a:sum', 'a:mean', 'migration'],
    ['USAGE_FIELDS', 'a:register', 'a:register:max=30/h', 'migration'],
    ['USAGE_FIELDS', 'a:register:wraps=1000', 'a:register:wraps=10000', 'migration'],
    ['ROLLUP_INTERVALS', '5m', '5m,1h', 'restart'],
    ['ROLLUP_INTERVALS', 'none', '5m', 'restart'],
    ['ROLLUP_INTERVALS', '5m', '5m,1h,1d', 'migration'],
    ['ROLLUP_INTERVALS', '5m,1d', '5m,1h,1d', 'migration'],
    ['ROLLUP_INTERVALS', '1h', '5m,1h', 'migration'],
    ['ROLLUP_INTERVALS', '5m,1h', '5m', 'migration'],
    ['TIME_ZONE', 'Asia/Calcutta', 'Asia/Kolkata', undefined],
    ['TIME_ZONE', 'UTC', 'Europe/Paris', 'migration'],
    ['JOURNAL', 'off', '1s', 'restart'],
    ['JOURNAL', 'off', 'auto', 'restart'],
    ['JOURNAL', '1s', 'auto', 'migration'],
    ['USAGE_FIELDS', 'a:sum', 'a:sum:max=50', undefined],
    ['ROLLUPS', 'db', 'db/long', 'migration'],
    ['JOURNAL', '1m', '1s', 'migration'],
    ['JOURNAL', '1m', 'off', 'migration'],
    ['TIMESTAMP_MARKS', 'start', 'end', 'nothing'],
    ['REGISTER_MAX_GAP', '7d', '30d', 'nothing'],
    ['MEASUREMENT_NAMES', '5m=five', '5m=other', 'migration'],
    ['DEVICE_TAG', 'meter', 'serial', 'migration'],
    ['SAMPLES_FIELD', 'samples', 'n', 'migration'],
  ])('%s from %s to %s needs %s', (name, from, to, needs) => {
    expect(needsOf(recordOf([{ [name]: from }]), { [name]: to })).toEqual(needs ? [needs] : []);
  });

  test('a recorded counter needs a migration to become a register', () => {
    const recorded = { ...recordOf([{ USAGE_FIELDS: 'a:register' }]), fields: ['a:counter'] };
    expect(needsOf(recorded, { USAGE_FIELDS: 'a:register' })).toEqual(['migration']);
  });

  test('with a register, TIMESTAMP_MARKS needs a migration and REGISTER_MAX_GAP does not', () => {
    const env = { USAGE_FIELDS: 'a:register' };
    expect(needsOf(recordOf([env]), { ...env, TIMESTAMP_MARKS: 'end' })).toEqual(['migration']);
    expect(needsOf(recordOf([env]), { ...env, REGISTER_MAX_GAP: '7d' })).toEqual(['nothing']);
  });

  test('each migration that leaves old windows says until when the former meaning holds', () => {
    const migrate = (old: RecordedLayout, USAGE_FIELDS: string, seam?: object) =>
      migrated(old, settingsOf({ USAGE_FIELDS }), 'complete', seam);
    const once = migrate(recordOf([{ USAGE_FIELDS: 'a:sum' }]), 'a:max', { meaningFrom: 100 });
    const twice = migrate(once, 'a:min', { meaningFrom: 200 });
    expect([once.meaningFrom, twice.meaningFrom]).toEqual([100, 200]);
    expect(migrate(twice, 'a:min,b:sum').meaningFrom).toBe(200);
    expect(migrate(twice, 'a:min', { meaningFrom: 50 }).meaningFrom).toBe(50);
    expect(migrate(twice, 'a:min', { meaningFrom: -Infinity }).meaningFrom).toBe(-Infinity);
  });

  test('an unset zone is UTC', () => {
    expect(needsOf(recordOf([{}]), { TIME_ZONE: 'Etc/UTC' })).toEqual([]);
  });

  test('a field that was removed comes back freely only with the function that it had', () => {
    const recorded = recordOf(
      ['a:sum,b:sum', 'a:sum', 'a:sum,c:max'].map((USAGE_FIELDS) => ({ USAGE_FIELDS })),
    );
    expect(needsOf(recorded, { USAGE_FIELDS: 'a:sum,b:sum' })).toEqual(['nothing']);
    expect(needsOf(recorded, { USAGE_FIELDS: 'a:sum,b:mean' })).toEqual(['migration']);
  });

  test('a top tier is not added on one that lacks history, nor over its own stale rollups', () => {
    const partial = recordOf([{ ROLLUP_INTERVALS: '5m,1h' }], 'partial');
    expect(needsOf(partial, { ROLLUP_INTERVALS: '5m,1h,1d' })).toEqual(['migration']);
    const shrunk = recordOf([{ ROLLUP_INTERVALS: '5m,1h' }, { ROLLUP_INTERVALS: '5m' }]);
    expect(needsOf(shrunk, { ROLLUP_INTERVALS: '5m,1h' })).toEqual(['migration']);
  });
});
