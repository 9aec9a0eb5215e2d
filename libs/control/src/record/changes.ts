// Which changes of the settings leave stored data right. Nothing here talks to a server.
import { formatDuration, type InfluxSettings, layoutOf, type LayoutSettings } from '#config';
import { formatField } from '#readings';
import type { Buckets } from '#storage';
import type { RecordedLayout, RecordedSettings } from './state';

export type ControlSettings = LayoutSettings & Pick<InfluxSettings, 'WRITER_GROUP'>;

export interface LayoutChange {
  readonly setting: string;
  readonly from: string;
  readonly to: string;
  /**
   * `nothing`: workers with the old and the new value can run side by side.
   * `restart`: a worker may start with the new value, and those with the old one must then stop.
   */
  readonly needs: 'nothing' | 'restart' | 'migration';
}

export function recordedSettingsOf(settings: ControlSettings, buckets: Buckets): RecordedSettings {
  const { fields, resolutions, deviceTag, zone, registerGapMinutes } = layoutOf(settings);
  return {
    group: settings.WRITER_GROUP,
    fields: fields.map(formatField),
    tiers: resolutions.map(({ name, measurement }) => ({ name, measurement })),
    deviceTag,
    samplesField: settings.SAMPLES_FIELD,
    zone: zone?.name ?? 'UTC',
    journal: settings.JOURNAL,
    timestampMarks: settings.TIMESTAMP_MARKS,
    registerGap: formatDuration(registerGapMinutes),
    buckets,
  };
}

export const isMigrating = ({ state }: RecordedLayout): boolean =>
  state === 'migrating' || state === 'mixed';

const nameOf = (entry: string): string => entry.split(':')[0];

const entryLike = (entry: string, among: readonly string[]): string | undefined =>
  among.find((other) => nameOf(other) === nameOf(entry));

/** The names of the registers among entries of `USAGE_FIELDS`. Old records may say `counter`. */
export const registersAmong = (entries: readonly string[]): string[] =>
  entries.filter((entry) => /^[^:]*:(register|counter)\b/.test(entry)).map(nameOf);

/**
 * `required` only checks readings. An integer means the same as a float, and InfluxDB itself refuses
 * the one that does not fit.
 */
const meaningOf = (entry: string): string => entry.replace(/:(int|required)\b/g, '');

/** A zone has several names, such as `Asia/Calcutta` and `Asia/Kolkata`. */
const canonical = (timeZone: string): string =>
  new Intl.DateTimeFormat('en-US', { timeZone }).resolvedOptions().timeZone;

export const measurementsOf = ({ tiers }: RecordedSettings): string[] =>
  tiers.map(({ measurement }) => measurement);

/** The entry of each field that is stored, whether or not the settings still name it. */
export const storedFieldsOf = (layout: RecordedLayout): string[] => [
  ...layout.fields,
  ...layout.formerFields,
];

export const storedMeasurementsOf = (layout: RecordedLayout): string[] => [
  ...measurementsOf(layout),
  ...layout.formerMeasurements,
];

const intervalsOf = (tiers: RecordedSettings['tiers']): string =>
  tiers
    .slice(1)
    .map(({ name }) => name)
    .join() || 'none';

function fieldChanges(old: RecordedLayout, wanted: RecordedSettings): LayoutChange[] {
  const setting = 'USAGE_FIELDS';
  const redefined = wanted.fields.flatMap((to): LayoutChange[] => {
    const from = entryLike(to, storedFieldsOf(old)) ?? to;
    if (meaningOf(from) !== meaningOf(to)) return [{ setting, from, to, needs: 'migration' }];
    if (!old.oldRegisters.includes(nameOf(to))) return [];
    return [{ setting, from: `${from} as an earlier release booked it`, to, needs: 'migration' }];
  });
  const [from, to] = [old, wanted].map(({ fields }) => fields.toSorted().join());
  if (redefined.length > 0 || from === to) return redefined;
  return [{ setting, from, to, needs: 'nothing' }];
}

/**
 * A rollup is built from the tier below, so that tier must have all its history. Hence only one
 * tier can be added with no migration, on top, and not one whose old rollups have gone stale.
 */
function isNewTopTier(old: RecordedLayout, { tiers }: RecordedSettings): boolean {
  return (
    old.state === 'complete' &&
    intervalsOf(tiers.slice(0, -1)) === intervalsOf(old.tiers) &&
    !old.formerMeasurements.includes(tiers[tiers.length - 1].measurement)
  );
}

export function layoutChanges(old: RecordedLayout, wanted: RecordedSettings): LayoutChange[] {
  const change = (
    setting: string,
    from: string,
    to: string,
    needs: LayoutChange['needs'] = 'migration',
  ): LayoutChange[] => (from === to ? [] : [{ setting, from, to, needs }]);
  const renamed = old.tiers.flatMap(({ name, measurement }) => {
    const now = wanted.tiers.find((tier) => tier.name === name)?.measurement ?? measurement;
    return change('MEASUREMENT_NAMES', `${name}=${measurement}`, `${name}=${now}`);
  });
  const rollsUp = old.tiers.length > 1 && wanted.tiers.length > 1;
  // A register's step is booked by the minute of its reading, which TIMESTAMP_MARKS moves.
  const keepsRegister = registersAmong(old.fields).some((name) => entryLike(name, wanted.fields));
  const marksNeed = rollsUp && keepsRegister ? 'migration' : 'nothing';
  const tiersNeed = isNewTopTier(old, wanted) ? 'restart' : 'migration';
  const journalNeeds = old.journal === 'off' ? 'restart' : 'migration';
  const isSameZone = canonical(old.zone) === canonical(wanted.zone);
  return [
    change('INFLUXDB_BUCKET', old.buckets.minutes, wanted.buckets.minutes),
    rollsUp ? change('INFLUXDB_ROLLUP_BUCKET', old.buckets.rollups, wanted.buckets.rollups) : [],
    fieldChanges(old, wanted),
    change('ROLLUP_INTERVALS', intervalsOf(old.tiers), intervalsOf(wanted.tiers), tiersNeed),
    renamed,
    change('DEVICE_TAG', old.deviceTag, wanted.deviceTag),
    change('SAMPLES_FIELD', old.samplesField, wanted.samplesField),
    isSameZone ? [] : change('TIME_ZONE', old.zone, wanted.zone),
    change('JOURNAL', old.journal, wanted.journal, journalNeeds),
    change('TIMESTAMP_MARKS', old.timestampMarks, wanted.timestampMarks, marksNeed),
    change('REGISTER_MAX_GAP', old.registerGap, wanted.registerGap, 'nothing'),
  ].flat();
}

export const describeChange = ({ setting, from, to }: LayoutChange): string =>
  `${setting} changes from ${from} to ${to}`;

/** The layout of `wanted`, which remembers what the earlier layouts have left behind. */
export function revised(
  earlier: readonly RecordedLayout[],
  wanted: RecordedSettings,
  state: RecordedLayout['state'],
): RecordedLayout {
  const all = (listOf: (layout: RecordedLayout) => readonly string[]): string[] => [
    ...new Set(earlier.flatMap(listOf)),
  ];
  const fields = all(storedFieldsOf);
  const isFormer = (entry: string): boolean =>
    !entryLike(entry, wanted.fields) && entryLike(entry, fields) === entry;
  const measurements = measurementsOf(wanted);
  return {
    ...wanted,
    state,
    formerFields: fields.filter(isFormer),
    formerMeasurements: all(storedMeasurementsOf).filter((name) => !measurements.includes(name)),
    oldRegisters: all(({ oldRegisters }) => oldRegisters),
    meaningFrom: Math.max(...earlier.map(({ meaningFrom }) => meaningFrom)),
    bookingFrom: Math.max(...earlier.map(({ bookingFrom }) => bookingFrom)),
    pendingSeam: -Infinity,
  };
}

/** A group's layout after a migration to `wanted`. Its seam stays, unless a new one is given. */
export function migrated(
  old: RecordedLayout,
  wanted: RecordedSettings,
  state: RecordedLayout['state'],
  seam?: Partial<Pick<RecordedLayout, 'meaningFrom' | 'bookingFrom'>>,
): RecordedLayout {
  return { ...revised([old], wanted, state), group: old.group, oldRegisters: [], ...seam };
}
