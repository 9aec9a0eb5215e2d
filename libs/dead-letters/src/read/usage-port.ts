import { systemClock } from '#common';
import type { SettingName, Settings } from '#config';
import {
  CLIENT_SETTINGS,
  type ClientSettings,
  createClient,
  deadLetterSubscriptionOf,
} from '#pubsub';
import type { DeadLetterPort } from '#usage';
import { FileSource } from '../files/file-source';
import { lettersNaming } from './of-device';
import { SOURCE_SETTINGS } from './sources';
import { TopicSource } from './topic-source';
import { ARE_WAITING, filesWarnings, topicWarnings } from './waiting';

/**
 * It takes Pub/Sub seconds to show that a subscription is empty, and a query should not wait for
 * that. So a look at the topic is repeated in the background, and waited for only once it is stale.
 */
const LOOK_AGAIN_MS = 10_000;
const STALE_MS = 300_000;

type Load = <Name extends SettingName>(names: readonly Name[]) => Pick<Settings, Name>;

/** Totals need no Pub/Sub, so without its settings they only warn that the topic could not be asked. */
function clientSettingsFrom(load: Load): ClientSettings | undefined {
  try {
    return load(CLIENT_SETTINGS);
  } catch {
    return undefined;
  }
}

/** The dead letters as the usage service asks about them, in the places that the settings name. */
export function deadLetterPortOf(load: Load): DeadLetterPort {
  const { DEAD_LETTER_DIR: directory, PUBSUB_DEAD_LETTER_TOPIC: topic } = load(SOURCE_SETTINGS);
  const pubsub = topic === undefined ? undefined : clientSettingsFrom(load);
  let last = { warnings: [] as string[], atMs: -Infinity };
  let looking: Promise<void> | undefined;

  async function inTopic(): Promise<string[]> {
    if (topic === undefined) return [];
    const ageMs = systemClock.monotonicMs() - last.atMs;
    if (ageMs > LOOK_AGAIN_MS) {
      looking ??= topicWarnings(topic, pubsub).then((warnings) => {
        last = { warnings, atMs: systemClock.monotonicMs() };
        looking = undefined;
      });
    }
    if (ageMs > STALE_MS) await looking;
    return last.warnings;
  }

  // A pass over a subscription leases its letters, so a second pass at the same time would miss them.
  let passes: Promise<unknown> = Promise.resolve();
  return {
    waiting: async () => [...(await filesWarnings(directory)), ...(await inTopic())],

    async of(deviceId) {
      const files = new FileSource(directory);
      const someWait = (await inTopic()).some((warning) => warning.startsWith(ARE_WAITING));
      if (!someWait || topic === undefined || !pubsub) return lettersNaming([files], deviceId);
      const client = createClient(pubsub);
      const sources = [files, new TopicSource(client, deadLetterSubscriptionOf(topic))];
      const pass = passes.then(() => lettersNaming(sources, deviceId));
      passes = pass.catch(() => undefined);
      return pass.finally(() => client.close());
    },
  };
}
