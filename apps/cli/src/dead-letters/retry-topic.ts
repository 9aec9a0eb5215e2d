import { SluiceError, UsageError } from '#common';
import { loadSettings, SettingsError, spillwayOf } from '#config';
import { Admin, type Client, Publisher, takesFrom } from '#pubsub';

/** The topic of the default spillway, if the workers use that one and it exists. */
async function findDefaultSpillway(admin: Admin): Promise<string | undefined> {
  try {
    const { settings } = loadSettings([
      'PUBSUB_SUBSCRIPTION',
      'PUBSUB_SPILLWAY_TOPIC',
      'PUBSUB_BACKFILL_SUBSCRIPTION',
    ]);
    const { topic, subscription, isDefault } = spillwayOf(settings);
    if (!isDefault || topic === undefined) return undefined;
    const found = await admin.subscription(subscription);
    return found === 'hidden' || takesFrom(found, admin.nameOf('topics', topic))
      ? topic
      : undefined;
  } catch (error) {
    // A retry needs no subscription of the worker's, so it may be run without that setting.
    if (error instanceof SettingsError) return undefined;
    throw error;
  }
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
  const admin = await Admin.connect(client);
  const topic = named ?? (await findDefaultSpillway(admin));
  if (topic === undefined) {
    throw new UsageError(
      'There is no spillway, so run `sluice setup` to make it, or name a topic with --topic. Every subscription on that topic gets the readings, those of other environments too',
    );
  }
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
