import { SluiceError, systemClock } from '#common';
import type { SettingName, Settings } from '#config';
import {
  type Client,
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
import { lettersWaitInFiles, lettersWaitInTopic } from './waiting';

/**
 * It takes Pub/Sub seconds to show that a subscription is empty, and a query should not wait for
 * that. So a look at the topic is repeated in the background, and waited for only once it is stale.
 */
const LOOK_AGAIN_MS = 10_000;
const STALE_MS = 300_000;

type Load = <Name extends SettingName>(names: readonly Name[]) => Pick<Settings, Name>;

/** Whether letters wait in a place, or why it could not be asked. */
type Answer = boolean | Error;

/** Totals need no Pub/Sub, so without its settings they only warn that the topic could not be asked. */
function clientSettingsFrom(load: Load): ClientSettings | undefined {
  try {
    return load(CLIENT_SETTINGS);
  } catch {
    return undefined;
  }
}

function warningsOf(place: string, answer: Answer): string[] {
  if (answer === false) return [];
  return [
    answer === true
      ? `Dead letters are waiting in ${place}, so readings may be missing; see \`sluice dead-letters list\``
      : `Cannot tell whether dead letters are waiting in ${place}. ${answer.message}`,
  ];
}

const asAnswer = (error: unknown): Answer => error as Error;

/** The dead letters as the usage service asks about them, in the places that the settings name. */
export function deadLetterPortOf(load: Load): DeadLetterPort {
  const { DEAD_LETTER_DIR: directory, PUBSUB_DEAD_LETTER_TOPIC: topic } = load(SOURCE_SETTINGS);
  const pubsub = topic === undefined ? undefined : clientSettingsFrom(load);
  let last = { answer: false as Answer, atMs: -Infinity };
  let looking: Promise<void> | undefined;
  // A pass over a subscription leases its letters, so a second pass at the same time would miss them.
  let passes: Promise<unknown> = Promise.resolve();

  async function withClient<T>(use: (client: Client) => Promise<T>): Promise<T> {
    if (!pubsub) throw new SluiceError('bad-settings', 'PUBSUB_PROJECT_ID is not set');
    const client = createClient(pubsub);
    return use(client).finally(() => client.close());
  }

  async function askTopic(name: string): Promise<Answer> {
    const ageMs = systemClock.monotonicMs() - last.atMs;
    if (ageMs > LOOK_AGAIN_MS) {
      looking ??= withClient((client) => lettersWaitInTopic(client, name))
        .catch(asAnswer)
        .then((answer) => {
          last = { answer, atMs: systemClock.monotonicMs() };
          looking = undefined;
        });
    }
    if (ageMs > STALE_MS) await looking;
    return last.answer;
  }

  return {
    waiting: async () => [
      ...warningsOf(directory, await lettersWaitInFiles(directory).catch(asAnswer)),
      ...(topic === undefined ? [] : warningsOf(topic, await askTopic(topic))),
    ],

    async of(deviceId) {
      const files = new FileSource(directory);
      if (topic === undefined || (await askTopic(topic)) !== true)
        return lettersNaming([files], deviceId);
      const subscription = deadLetterSubscriptionOf(topic);
      const pass = passes.then(() =>
        withClient((client) =>
          lettersNaming([files, new TopicSource(client, subscription)], deviceId),
        ),
      );
      passes = pass.catch(() => undefined);
      return pass;
    },
  };
}
