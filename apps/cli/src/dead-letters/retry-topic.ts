import { SluiceError, UsageError } from '#common';
import { loadSettings, SettingsError, type SpillwayNames, spillwayOf } from '#config';
import { Admin, type Client, Publisher } from '#pubsub';

/** A retry needs no subscription of the worker's, so it may be run without that setting. */
function namesOrNone(): SpillwayNames | undefined {
  try {
    const { settings } = loadSettings([
      'PUBSUB_SUBSCRIPTION',
      'PUBSUB_SPILLWAY_TOPIC',
      'PUBSUB_BACKFILL_SUBSCRIPTION',
    ]);
    return spillwayOf(settings);
  } catch (error) {
    if (error instanceof SettingsError) return undefined;
    throw error;
  }
}

/** The topic of the default spillway, if the workers use that one and it exists. */
async function findDefaultSpillway(client: Client): Promise<string | undefined> {
  const { topic, subscription = '', isDefault } = namesOrNone() ?? {};
  if (!isDefault || topic === undefined) return undefined;
  const admin = await Admin.connect(client);
  return (await admin.mayBeAttached(subscription, topic)) ? topic : undefined;
}

/**
 * Opens the topic that is named, or else the default spillway. It refuses one where the readings
 * would be lost, as far as the account may look.
 */
export async function publisherFor(
  client: Client,
  named: string | undefined,
  deadLetterTopic: string | undefined,
): Promise<Publisher> {
  const topic = named ?? (await findDefaultSpillway(client));
  if (topic === undefined) {
    throw new UsageError(
      'There is no spillway, so run `sluice setup` to make it, or name a topic with --topic. Every subscription on that topic gets the readings, those of other environments too',
    );
  }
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
