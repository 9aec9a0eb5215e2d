import { SharedTask } from '#common';
import { type SettingName, type Settings, SettingsError } from '#config';
import { CLIENT_SETTINGS, createClient, deadLetterSubscriptionOf } from '#pubsub';
import type { DeadLetterPort } from '#usage';
import { FileSource } from '../files/file-source';
import { lettersNaming } from './of-device';
import { SOURCE_SETTINGS } from './sources';
import { TopicSource } from './topic-source';

/**
 * It takes Pub/Sub seconds to show that a subscription is empty, and a query should not wait for
 * that. So a look at the topic is repeated in the background, and waited for only once it is stale.
 */
const LOOK_AGAIN_MS = 10_000;
const STALE_MS = 300_000;

type Load = <Name extends SettingName>(names: readonly Name[]) => Pick<Settings, Name>;

/** Whether letters wait in a place, or why it could not be asked. */
type Answer = boolean | string;

const whyNot = (error: unknown): Answer =>
  error instanceof SettingsError ? error.problems.join('. ') : (error as Error).message;

function warningsOf(place: string, answer: Answer): string[] {
  if (answer === false) return [];
  return [
    answer === true
      ? `Dead letters are waiting in ${place}, so readings may be missing; see \`sluice dead-letters list\``
      : `Cannot tell whether dead letters are waiting in ${place}. ${answer}`,
  ];
}

/** The dead letters as the usage service asks about them, in the places that the settings name. */
export function deadLetterPortOf(load: Load): DeadLetterPort {
  const { DEAD_LETTER_DIR: directory, PUBSUB_DEAD_LETTER_TOPIC: topic = '' } =
    load(SOURCE_SETTINGS);
  const files = new FileSource(directory);
  const looks = new SharedTask(() => withTopic((source) => source.hasLetters()).catch(whyNot));
  // A pass over a subscription leases its letters, so a second pass at the same time would miss them.
  let passes: Promise<unknown> = Promise.resolve();

  /** Totals need no Pub/Sub, so its settings are loaded only here, where their lack is a warning. */
  async function withTopic<T>(use: (source: TopicSource) => Promise<T>): Promise<T> {
    const client = createClient(load(CLIENT_SETTINGS));
    const source = new TopicSource(client, deadLetterSubscriptionOf(topic));
    return use(source).finally(() => client.close());
  }

  async function askTopic(): Promise<Answer> {
    if (topic === '') return false;
    const look = looks.recent(LOOK_AGAIN_MS);
    return looks.ageMs < STALE_MS ? (looks.lastResult ?? look) : look;
  }

  return {
    waiting: async () => [
      ...warningsOf(directory, await files.hasLetters().catch(whyNot)),
      ...warningsOf(topic, await askTopic()),
    ],

    async of(deviceId) {
      if ((await askTopic()) !== true) return lettersNaming([files], deviceId);
      const pass = passes.then(() => withTopic((kept) => lettersNaming([files, kept], deviceId)));
      passes = pass.catch(() => undefined);
      return pass;
    },
  };
}
