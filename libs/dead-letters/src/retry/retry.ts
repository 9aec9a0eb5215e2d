import type { ShardReader } from '#usage';
import { SluiceError, UsageError } from '#common';
import {
  decoderOptionsOf,
  INFLUX_SETTINGS,
  LAYOUT_SETTINGS,
  layoutOf,
  MESSAGE_SETTINGS,
  type Settings,
} from '#config';
import { Admin, type Client, Publisher } from '#pubsub';
import { openMapping } from '#mappings';
import { createDecoder } from '#readings';
import { oncePerLetter } from '../read/copies';
import { setAsideFiles } from '../files/file-writer';
import type { DeadLetter } from '../model/letter';
import type { ReasonCount } from '../read/reason-counts';
import { SOURCE_SETTINGS, type Sources } from '../read/sources';
import { Retrier, type RetrierOptions } from './retrier';
import { readStored } from './stored';

export const RETRY_SETTINGS = [
  ...SOURCE_SETTINGS,
  'PUBSUB_SPILLWAY_TOPIC',
  'JOB_ATTRIBUTE',
  ...INFLUX_SETTINGS,
  ...LAYOUT_SETTINGS,
  ...MESSAGE_SETTINGS,
] as const;
type RetrySettings = Pick<Settings, (typeof RETRY_SETTINGS)[number]>;

export interface RetryOptions {
  readonly topic?: string;
  readonly overwrite?: boolean;
  readonly dryRun?: boolean;
}

export interface RetryReport {
  readonly dryRun: boolean;
  /** Null in a dry run. */
  readonly topic: string | null;
  readonly letters: Retrier['letters'] & { readonly remaining: number };
  readonly values: Retrier['values'];
  readonly remaining: readonly ReasonCount[];
}

/** Refuses a topic where the readings would be lost, as far as the account may look. */
async function publisherFor(
  client: Client,
  topic: string,
  deadLetterTopic: string | undefined,
): Promise<Publisher> {
  const admin = await Admin.connect(client);
  const name = admin.nameOf('topics', topic);
  if (deadLetterTopic !== undefined && name === admin.nameOf('topics', deadLetterTopic)) {
    throw new UsageError(`${topic} is the dead-letter topic; name one that a worker takes from`);
  }
  const subscribed = await admin.hasSubscriptions(name);
  if (subscribed === 'missing' || subscribed === false) {
    const wrong = subscribed ? 'does not exist' : 'has no subscription, so it would keep nothing';
    const problem = `${name} ${wrong}; check the name, or run \`sluice setup\``;
    throw new SluiceError('bad-settings', problem);
  }
  return new Publisher(client, name);
}

/** Sends what the selected letters hold and InfluxDB lacks, and removes those that are done with. */
export async function retryDeadLetters(
  sources: Sources,
  settings: RetrySettings,
  { topic = settings.PUBSUB_SPILLWAY_TOPIC, dryRun = false, overwrite = false }: RetryOptions,
  onWithheld: RetrierOptions['onWithheld'],
  onConnected: (reader: ShardReader) => Promise<void>,
): Promise<RetryReport> {
  if (topic === undefined && !dryRun) {
    throw new UsageError(
      'There is no spillway, so run `sluice setup` to make it, or name a topic with --topic. Every subscription on that topic gets the readings, those of other environments too',
    );
  }
  const layout = layoutOf(settings);
  const mapper = await openMapping(settings.MESSAGE_MAPPING_FILE, layout.fields);
  const decoder = createDecoder(layout, { ...decoderOptionsOf(settings), mapper });
  const aside = setAsideFiles(settings.DEAD_LETTER_DIR);
  const publisher =
    topic === undefined || dryRun
      ? undefined
      : await publisherFor(sources.client, topic, settings.PUBSUB_DEAD_LETTER_TOPIC);

  // The worker uses this library too, and should not have to load the auditing code.
  const { withShards } = await import('#usage');
  return withShards(settings, async (readers) => {
    for (const reader of readers) await onConnected(reader);
    const retrier = new Retrier({
      layout,
      decoder,
      overwrite,
      jobAttribute: settings.JOB_ATTRIBUTE,
      readStored: (pieces) => readStored(readers, pieces),
      publish: async (message) => publisher?.publish(message),
      setAside: (letter) => (dryRun ? Promise.resolve() : aside.write(letter)),
      onWithheld,
    });
    const settleOnce = oncePerLetter((letters) => retrier.settle(letters));
    const settle = (letters: readonly DeadLetter[]): Promise<readonly DeadLetter[]> =>
      settleOnce(sources.selected(letters));
    for (const source of sources.all) await source.read((letters) => retrier.survey(letters));
    for (const source of sources.all)
      await (dryRun ? source.read(settle) : source.removeSettled(settle));

    const { letters, values, remaining } = retrier;
    return {
      dryRun,
      topic: publisher?.name ?? null,
      letters: { ...letters, remaining: remaining.total },
      values,
      remaining: remaining.largestFirst,
    };
  });
}
