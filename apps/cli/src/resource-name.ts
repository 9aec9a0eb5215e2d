import { SCHEMA } from '#config';
import { parsedBy } from './command';

export const topicName = parsedBy(SCHEMA.PUBSUB_DEAD_LETTER_TOPIC.parse);
export const subscriptionName = parsedBy(SCHEMA.PUBSUB_SUBSCRIPTION.parse);
