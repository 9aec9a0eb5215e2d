import { SluiceError } from '#common';
import { type Client, type ClientSettings, createClient, deadLetterSubscriptionOf } from '#pubsub';
import { bytesIn, filesIn } from '../files/directory';
import { TopicSource } from './topic-source';

export async function lettersWaitInFiles(directory: string): Promise<boolean> {
  return bytesIn(await filesIn(directory)) > 0;
}

export async function lettersWaitInTopic(client: Client, topic: string): Promise<boolean> {
  return !(await new TopicSource(client, deadLetterSubscriptionOf(topic)).isEmpty());
}

/** A warning that says that dead letters wait starts with this. */
export const ARE_WAITING = 'Dead letters are waiting';

/** Gives a warning if dead letters wait in a place, or if it could not be asked. It never rejects. */
async function warningsOf(place: string, someWait: () => Promise<boolean>): Promise<string[]> {
  try {
    if (!(await someWait())) return [];
    return [
      `${ARE_WAITING} in ${place}, so readings may be missing; see \`sluice dead-letters list\``,
    ];
  } catch (error) {
    return [
      `Cannot tell whether dead letters are waiting in ${place}. ${(error as Error).message}`,
    ];
  }
}

export const filesWarnings = (directory: string): Promise<string[]> =>
  warningsOf(directory, () => lettersWaitInFiles(directory));

export const topicWarnings = (
  topic: string,
  settings: ClientSettings | undefined,
): Promise<string[]> =>
  warningsOf(topic, async () => {
    if (!settings) throw new SluiceError('bad-settings', 'PUBSUB_PROJECT_ID is not set');
    const client = createClient(settings);
    return lettersWaitInTopic(client, topic).finally(() => client.close());
  });
