import { MS_PER_MINUTE } from '#readings';
import { closedBeforeOf, layoutOf, readText } from './derived';
import { LAYOUT_SETTINGS, type SettingName, type Settings } from './schema';
import { firstRepeated } from './values';

/** A check across settings. It runs only if every setting that it `needs` is loaded and valid. */
interface Rule {
  readonly needs: readonly SettingName[];
  problem(settings: Settings): string | string[] | false | undefined;
}

const shortName = (name: string | undefined): string | undefined => name?.split('/').at(-1);

function thrownBy(name: SettingName, attempt: () => unknown): string | undefined {
  try {
    attempt();
    return undefined;
  } catch (error) {
    return `${name}: ${(error as Error).message}`;
  }
}

/** Sluice's own records, each of which is a measurement under the prefix. */
const RECORDS = ['writers', 'placement', 'layout', 'events', 'hints', 'pauses', 'jobs'];

function nameClashes(settings: Settings): string[] {
  const { resolutions, journal, deviceTag } = layoutOf(settings);
  const names = resolutions.map(({ name }) => name);
  const { columns } = resolutions[resolutions.length - 1];
  const stray = Object.keys(settings.MEASUREMENT_NAMES ?? {}).find((name) => !names.includes(name));
  const measurement = firstRepeated([
    ...[...resolutions, ...(journal ? [journal] : [])].map((r) => r.measurement),
    ...RECORDS.map((record) => `${settings.MEASUREMENT_PREFIX}_${record}`),
  ]);
  const column = firstRepeated([...columns.map(({ name }) => name), deviceTag]);
  return [
    stray && `MEASUREMENT_NAMES names ${stray}, but the resolutions are ${names.join(', ')}`,
    measurement && `MEASUREMENT_NAMES would put two kinds of point in ${measurement}; rename one`,
    column &&
      `USAGE_FIELDS, SAMPLES_FIELD and DEVICE_TAG would store two things as ${column}; rename one`,
  ].flatMap((problem) => problem ?? []);
}

export const RULES: readonly Rule[] = [
  {
    needs: ['INFLUXDB_URL', 'INFLUXDB_SHARDS'],
    problem: ({ INFLUXDB_URL: url, INFLUXDB_SHARDS: shards }) =>
      url && shards
        ? 'INFLUXDB_URL and INFLUXDB_SHARDS are both set; keep one'
        : !url && !shards && 'INFLUXDB_URL is required, such as http://localhost:8086',
  },
  {
    needs: ['INFLUXDB_TOKEN', 'INFLUXDB_USERNAME', 'INFLUXDB_PASSWORD'],
    problem: ({ INFLUXDB_TOKEN: token, INFLUXDB_USERNAME: user, INFLUXDB_PASSWORD: password }) =>
      token && (user ?? password)
        ? 'INFLUXDB_TOKEN is set beside INFLUXDB_USERNAME or INFLUXDB_PASSWORD; keep one way to sign in'
        : !user !== !password && 'INFLUXDB_USERNAME and INFLUXDB_PASSWORD must be set together',
  },
  {
    needs: ['PUBSUB_SPILLWAY_TOPIC', 'PUBSUB_BACKFILL_SUBSCRIPTION'],
    problem: (settings) =>
      settings.PUBSUB_SPILLWAY_TOPIC !== undefined &&
      settings.PUBSUB_BACKFILL_SUBSCRIPTION === undefined &&
      'PUBSUB_SPILLWAY_TOPIC needs PUBSUB_BACKFILL_SUBSCRIPTION, or nothing would drain what is spilled',
  },
  {
    needs: ['PUBSUB_SUBSCRIPTION', 'PUBSUB_BACKFILL_SUBSCRIPTION'],
    problem: (settings) =>
      settings.PUBSUB_SUBSCRIPTION === settings.PUBSUB_BACKFILL_SUBSCRIPTION &&
      'PUBSUB_BACKFILL_SUBSCRIPTION must differ from PUBSUB_SUBSCRIPTION',
  },
  {
    needs: ['PUBSUB_SPILLWAY_TOPIC', 'PUBSUB_DEAD_LETTER_TOPIC'],
    problem: ({ PUBSUB_SPILLWAY_TOPIC: spillway, PUBSUB_DEAD_LETTER_TOPIC: deadLetters }) =>
      spillway !== undefined &&
      shortName(spillway) === shortName(deadLetters) &&
      'PUBSUB_DEAD_LETTER_TOPIC must differ from PUBSUB_SPILLWAY_TOPIC, or dead letters would loop',
  },
  {
    needs: ['MESSAGE_FORMAT', 'MESSAGE_MAPPING_FILE'],
    problem: ({ MESSAGE_FORMAT: format, MESSAGE_MAPPING_FILE: file }) =>
      file !== undefined &&
      (format === 'json'
        ? thrownBy('MESSAGE_MAPPING_FILE', () => readText(file))
        : 'MESSAGE_MAPPING_FILE reshapes JSON, so MESSAGE_FORMAT must be json'),
  },
  {
    needs: ['CLOSED_BEFORE', 'TIME_ZONE'],
    problem: (settings) => thrownBy('CLOSED_BEFORE', () => closedBeforeOf(settings)),
  },
  { needs: LAYOUT_SETTINGS, problem: nameClashes },
];

/** These only warn, and are checked once the settings have passed every other rule. */
export const WARNING_RULES: readonly Rule[] = [
  {
    // This is no error, since a developer may point the settings of production at an emulator.
    needs: ['PUBSUB_API_ENDPOINT', 'PUBSUB_EMULATOR_HOST'],
    problem: (settings) =>
      settings.PUBSUB_API_ENDPOINT &&
      settings.PUBSUB_EMULATOR_HOST &&
      'PUBSUB_API_ENDPOINT is ignored, because PUBSUB_EMULATOR_HOST is set',
  },
  {
    needs: ['CLOSED_BEFORE', 'TIME_ZONE'],
    problem: (settings) =>
      (closedBeforeOf(settings) ?? 0) * MS_PER_MINUTE > Date.now() &&
      'CLOSED_BEFORE is in the future, so live readings are dead-lettered until then',
  },
];
