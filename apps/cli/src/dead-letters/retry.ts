import { UsageError } from '#common';
import {
  decoderOptionsOf,
  INFLUX_SETTINGS,
  LAYOUT_SETTINGS,
  layoutOf,
  MESSAGE_SETTINGS,
} from '#config';
import type { DeadLetter } from '#dead-letters';
import { Admin, type Client, Publisher } from '#pubsub';
import { createDecoder, printable } from '#readings';
import { settingsFor } from '../command';
import { printJson } from '../output';
import { withWalkers } from '../walk/walker';
import type { Withheld } from './missing';
import { Retrier } from './retrier';
import { setAsideFiles, SOURCE_SETTINGS, type SourceOptions, Sources } from './sources';
import { readStored } from './stored';

export interface RetryOptions extends SourceOptions {
  readonly topic?: string;
  readonly overwrite?: boolean;
  readonly dryRun?: boolean;
}

/** Refuses a topic where the letters would be lost, as far as the account may look. */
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
    throw new Error(`${name} ${wrong}; check the name, or run \`sluice setup\``);
  }
  return new Publisher(client, name);
}

function printWithheld({ series, time, field, value, stored }: Withheld): void {
  const why = stored === null ? 'a later dead letter has that minute' : `${stored} is stored`;
  console.log(`Withheld: ${printable(series, 500)} ${time} ${field}=${value}, as ${why}`);
}

function printSummary(retrier: Retrier, topic: string | undefined, asideIn: string): void {
  const { letters, values, remaining } = retrier;
  console.log(
    topic === undefined
      ? `Dry run: nothing was sent or removed. Values to send: ${values.sent}.`
      : `Values sent to ${topic}: ${values.sent}.`,
    `Already stored: ${values.alreadyStored}. Withheld: ${values.withheld}.`,
  );
  console.log(`Dead letters settled: ${letters.settled}. Still undecodable: ${remaining.total}.`);
  if (letters.setAside > 0) {
    console.log(`Set aside in ${asideIn}, since they hold values left out: ${letters.setAside}.`);
  }
  remaining.print();
  if (remaining.total > 0) {
    console.log('\n`sluice dead-letters set-aside` puts away those that can never be decoded.');
  }
}

async function goThrough(sources: Sources, retrier: Retrier, dryRun: boolean): Promise<void> {
  const settle = (letters: readonly DeadLetter[]): Promise<DeadLetter[]> =>
    retrier.settle(sources.chosen(letters));
  for (const source of sources.all) await source.read((letters) => retrier.survey(letters));
  for (const source of sources.all) await (dryRun ? source.read(settle) : source.sift(settle));
}

export async function runRetry(options: RetryOptions): Promise<void> {
  const { dryRun = false, overwrite = false } = options;
  const settings = settingsFor([
    ...SOURCE_SETTINGS,
    'PUBSUB_SPILLWAY_TOPIC',
    ...INFLUX_SETTINGS,
    ...LAYOUT_SETTINGS,
    ...MESSAGE_SETTINGS,
  ]);
  const topic = dryRun ? undefined : (options.topic ?? settings.PUBSUB_SPILLWAY_TOPIC);
  if (topic === undefined && !dryRun) {
    throw new UsageError(
      'There is no PUBSUB_SPILLWAY_TOPIC, so name a topic with --topic. Every subscription on it gets the readings, those of other environments too',
    );
  }
  const layout = layoutOf(settings);
  const decoder = createDecoder(layout, decoderOptionsOf(settings));
  const sources = new Sources(settings, options);
  const aside = setAsideFiles(settings.DEAD_LETTER_DIR);
  const withheld: Withheld[] = [];
  try {
    const publisher =
      topic === undefined
        ? undefined
        : await publisherFor(sources.client, topic, settings.PUBSUB_DEAD_LETTER_TOPIC);
    const retrier = await withWalkers(settings, layout, async (walkers) => {
      const retrier = new Retrier({
        layout,
        decoder,
        overwrite,
        readStored: (pieces) => readStored(walkers, pieces),
        publish: async (message) => publisher?.publish(message),
        setAside: (letter) => (dryRun ? Promise.resolve() : aside.write(letter)),
        onWithheld: options.json ? (value) => void withheld.push(value) : printWithheld,
      });
      await goThrough(sources, retrier, dryRun);
      return retrier;
    });

    const { letters, values, remaining } = retrier;
    if (remaining.total > 0) process.exitCode = 1;
    if (options.json) {
      const report = {
        dryRun,
        topic: publisher?.name ?? null,
        letters: { ...letters, remaining: remaining.total },
        values,
        withheld,
        remaining: remaining.groups,
      };
      printJson(report);
    } else printSummary(retrier, publisher?.name, aside.directory);
  } finally {
    await sources.close();
  }
}
