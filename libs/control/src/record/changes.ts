// Which changes of the settings leave stored data right. Nothing here talks to a server.
import { formatDuration, layoutOf, type LayoutSettings } from '#config';
import { formatField } from '#readings';
import type { Buckets } from '#storage';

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
  readonly buckets: Buckets;
}

/** What the windows before some time mean, where a migration had to leave them as they were. */
export interface FormerMeaning {
  /** The epoch minute from which the next meaning holds. */
  readonly until: number;
  /** The entries of `USAGE_FIELDS` until then. */
  readonly fields: readonly string[];
  /** What the migration changed, in sentences. */
  readonly changes: readonly string[];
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
  /** Registers whose rollups are from format 1 or 2, which booked a step at its reading and not before it. */
  readonly oldRegisters: readonly string[];
  /** The oldest comes first. */
  readonly formerMeanings: readonly FormerMeaning[];
  /** The epoch minute before which registers' steps were booked in other minutes than now, or -Infinity. */
  readonly bookingFrom: number;
  /** The seam that an unfinished migration chose, which it keeps when it is run again. */
  readonly pendingSeam?: number;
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

export function recordedSettingsOf(settings: LayoutSettings, buckets: Buckets): RecordedSettings {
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
    buckets,
  };
}

export const isMigrating = ({ state }: RecordedLayout): boolean =>
  state === 'migrating' || state === 'mixed';

/** The epoch minute from which stored windows have the recorded meaning. */
export const meaningFromOf = ({ formerMeanings }: RecordedLayout): number =>
  formerMeanings.at(-1)?.until ?? -Infinity;

const nameOf = (entry: string): string => entry.split(':')[0];

/** The names of the registers among entries of `USAGE_FIELDS`. Old records may say `counter`. */
export const registersAmong = (entries: readonly string[]): string[] =>
  entries.filter((entry) => /^[^:]*:(register|counter)\b/.test(entry)).map(nameOf);

/** These two journals are stored alike, and differ only in how a minute is made from them. */
export const keepsJournal = ({ from, to }: LayoutChange): boolean =>
  [from, to].every((journal) => journal === '1s' || journal === 'auto');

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
    if (meaningOf(from) !== meaningOf(to)) return [{ setting, from, to, needs: 'migration' }];
    if (!old.oldRegisters.includes(nameOf(to))) return [];
    return [{ setting, from: `${from} as an earlier release booked it`, to, needs: 'migration' }];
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
  const rollsUp = old.tiers.length > 1 && wanted.tiers.length > 1;
  // A register's step is booked by the minute of its reading, which this setting moves.
  const movesSteps =
    rollsUp && registersAmong(old.fields).some((name) => entryLike(name, wanted.fields));
  return [
    ...change('INFLUXDB_BUCKET', ({ buckets }) => buckets.minutes),
    ...(rollsUp ? change('INFLUXDB_ROLLUP_BUCKET', ({ buckets }) => buckets.rollups) : []),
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
    ...change(
      'TIMESTAMP_MARKS',
      ({ timestampMarks }) => timestampMarks,
      movesSteps ? 'migration' : 'nothing',
    ),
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
    oldRegisters: [...new Set(earlier.flatMap(({ oldRegisters }) => oldRegisters))],
    formerMeanings: earlier.at(0)?.formerMeanings ?? [],
    bookingFrom: earlier.at(0)?.bookingFrom ?? -Infinity,
  };
}

/**
 * The record after a migration to `wanted`. `meaningFrom` is the minute before which it had to leave
 * the windows as they were, or -Infinity if it rebuilt them all. A minute that is not given stays.
 */
export function migrated(
  old: RecordedLayout,
  wanted: RecordedSettings,
  state: RecordedLayout['state'],
  {
    meaningFrom: seam,
    bookingFrom = old.bookingFrom,
  }: { meaningFrom?: number; bookingFrom?: number } = {},
): RecordedLayout {
  const next = { ...revised([old], wanted, state), oldRegisters: [], bookingFrom };
  if (seam === undefined) return next;
  const formerMeanings = old.formerMeanings.filter(({ until }) => until < seam);
  // An earlier meaning that reached past the seam now ends there.
  const ending = old.formerMeanings.find(({ until }) => until >= seam) ?? {
    fields: old.fields,
    changes: layoutChanges(old, wanted)
      .filter(({ needs }) => needs === 'migration')
      .map(describeChange),
  };
  if (seam > -Infinity) formerMeanings.push({ ...ending, until: seam });
  return { ...next, formerMeanings };
}

/** Whether two layouts store anything in the same measurement. */
export const sharesMeasurements = (a: RecordedSettings, b: RecordedSettings): boolean =>
  measurementsOf(a).some((name) => measurementsOf(b).includes(name));
