// Which changes of the settings leave stored data right. Nothing here talks to a server.
import { formatDuration, layoutOf, type LayoutSettings } from '#config';
import { formatField } from '#readings';

/** The settings that give stored data its meaning. This is a stored format. */
export interface RecordedSettings {
  /** The entries of `USAGE_FIELDS`. */
  readonly fields: readonly string[];
  /** The minutes, and then each tier of rollups. */
  readonly tiers: readonly { readonly name: string; readonly measurement: string }[];
  readonly deviceTag: string;
  readonly samplesField: string;
  readonly zone: string;
  readonly journal: string;
  readonly timestampMarks: string;
  readonly registerGap: string;
}

export interface RecordedLayout extends RecordedSettings {
  /**
   * `partial`: a tier may lack some of its history, so no other can be built on it.
   * `migrating`: a migration has begun, and the settings are still those from before it.
   * `mixed`: the same, and the migration is changing a function, so no rollup can be trusted.
   */
  readonly state: 'complete' | 'partial' | 'migrating' | 'mixed';
  /** Fields and measurements that have left the settings. Their points are still stored. */
  readonly formerFields: readonly string[];
  readonly formerMeasurements: readonly string[];
}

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

export function recordedSettingsOf(settings: LayoutSettings): RecordedSettings {
  const { fields, resolutions, deviceTag, zone, registerGapMinutes } = layoutOf(settings);
  return {
    fields: fields.map(formatField),
    tiers: resolutions.map(({ name, measurement }) => ({ name, measurement })),
    deviceTag,
    samplesField: settings.SAMPLES_FIELD,
    zone: zone?.name ?? 'UTC',
    journal: settings.JOURNAL,
    timestampMarks: settings.TIMESTAMP_MARKS,
    registerGap: formatDuration(registerGapMinutes),
  };
}

export const isMigrating = ({ state }: RecordedLayout): boolean =>
  state === 'migrating' || state === 'mixed';

const nameOf = (entry: string): string => entry.split(':')[0];

const entryLike = (entry: string, among: readonly string[]): string | undefined =>
  among.find((other) => nameOf(other) === nameOf(entry));

/**
 * `required` only checks readings. An integer means the same as a float, and InfluxDB itself refuses
 * the one that does not fit.
 */
const meaningOf = (entry: string): string => entry.replace(/:(int|required)\b/g, '');

/** A zone has several names, such as `Asia/Calcutta` and `Asia/Kolkata`. */
const canonical = (timeZone: string): string =>
  new Intl.DateTimeFormat('en-US', { timeZone }).resolvedOptions().timeZone;

const measurementsOf = ({ tiers }: RecordedSettings): string[] =>
  tiers.map(({ measurement }) => measurement);

const intervalsOf = ({ tiers }: RecordedSettings): string[] =>
  tiers.slice(1).map(({ name }) => name);

function fieldChanges(old: RecordedLayout, wanted: RecordedSettings): LayoutChange[] {
  const setting = 'USAGE_FIELDS';
  const redefined = wanted.fields.flatMap((to): LayoutChange[] => {
    const from = entryLike(to, [...old.fields, ...old.formerFields]) ?? to;
    return meaningOf(from) === meaningOf(to) ? [] : [{ setting, from, to, needs: 'migration' }];
  });
  const [from, to] = [old, wanted].map(({ fields }) => fields.toSorted().join());
  return redefined.length > 0 || from === to
    ? redefined
    : [{ setting, from, to, needs: 'nothing' }];
}

/**
 * A rollup is built from the tier below, so that tier must have all its history. Hence only one
 * tier can be added with no migration, on top, and not one whose old rollups have gone stale.
 */
function isNewTopTier(old: RecordedLayout, wanted: RecordedSettings): boolean {
  return (
    old.state === 'complete' &&
    intervalsOf(wanted).slice(0, -1).join() === intervalsOf(old).join() &&
    wanted.tiers.length === old.tiers.length + 1 &&
    !old.formerMeasurements.includes(wanted.tiers[old.tiers.length].measurement)
  );
}

export function layoutChanges(old: RecordedLayout, wanted: RecordedSettings): LayoutChange[] {
  const change = (
    setting: string,
    valueOf: (settings: RecordedSettings) => string,
    needs: LayoutChange['needs'] = 'migration',
  ): LayoutChange[] => {
    const [from, to] = [valueOf(old), valueOf(wanted)];
    return from === to ? [] : [{ setting, from, to, needs }];
  };
  const renamed = old.tiers.flatMap(({ name, measurement }) =>
    change('MEASUREMENT_NAMES', ({ tiers }) => {
      return `${name}=${tiers.find((tier) => tier.name === name)?.measurement ?? measurement}`;
    }),
  );
  return [
    ...fieldChanges(old, wanted),
    ...change(
      'ROLLUP_INTERVALS',
      (settings) => intervalsOf(settings).join() || 'none',
      isNewTopTier(old, wanted) ? 'restart' : 'migration',
    ),
    ...renamed,
    ...change('DEVICE_TAG', ({ deviceTag }) => deviceTag),
    ...change('SAMPLES_FIELD', ({ samplesField }) => samplesField),
    ...(canonical(old.zone) === canonical(wanted.zone)
      ? []
      : change('TIME_ZONE', ({ zone }) => zone)),
    ...change('JOURNAL', ({ journal }) => journal, old.journal === 'off' ? 'restart' : 'migration'),
    ...change('TIMESTAMP_MARKS', ({ timestampMarks }) => timestampMarks, 'nothing'),
    ...change('REGISTER_MAX_GAP', ({ registerGap }) => registerGap, 'nothing'),
  ];
}

export const describeChange = ({ setting, from, to }: LayoutChange): string =>
  `${setting} changes from ${from} to ${to}`;

/** The record of `wanted`, which remembers the fields and measurements of the earlier records. */
export function revised(
  earlier: readonly RecordedLayout[],
  wanted: RecordedSettings,
  state: RecordedLayout['state'],
): RecordedLayout {
  const fields = earlier.flatMap((old) => [...old.fields, ...old.formerFields]);
  const measurements = earlier.flatMap((old) => [
    ...measurementsOf(old),
    ...old.formerMeasurements,
  ]);
  return {
    ...wanted,
    state,
    formerFields: [...new Set(fields)].filter(
      (entry) =>
        entryLike(entry, [...wanted.fields, ...fields]) === entry && !wanted.fields.includes(entry),
    ),
    formerMeasurements: [...new Set(measurements)].filter(
      (name) => !measurementsOf(wanted).includes(name),
    ),
  };
}

/** Whether two layouts store anything in the same measurement. */
export const sharesMeasurements = (a: RecordedSettings, b: RecordedSettings): boolean =>
  measurementsOf(a).some((name) => measurementsOf(b).includes(name));
