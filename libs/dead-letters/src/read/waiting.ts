import { type Client, deadLetterSubscriptionOf } from '#pubsub';
import { bytesIn, filesIn } from '../files/directory';
import { TopicSource } from './topic-source';

export async function lettersWaitInFiles(directory: string): Promise<boolean> {
  return bytesIn(await filesIn(directory)) > 0;
}

export async function lettersWaitInTopic(client: Client, topic: string): Promise<boolean> {
  return !(await new TopicSource(client, deadLetterSubscriptionOf(topic)).isEmpty());
}
