import { loadSettings, SettingsError, type SpillwayNames, spillwayOf } from '#config';
import { Admin, type Client } from '#pubsub';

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
export async function findDefaultSpillway(client: Client): Promise<string | undefined> {
  const { topic, subscription = '', isDefault } = namesOrNone() ?? {};
  if (!isDefault || topic === undefined) return undefined;
  const admin = await Admin.connect(client);
  return (await admin.mayBeAttached(subscription, topic)) ? topic : undefined;
}
