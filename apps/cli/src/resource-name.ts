import { InvalidArgumentError } from 'commander';
import { SCHEMA } from '#config';

const RULES = {
  topics: SCHEMA.PUBSUB_DEAD_LETTER_TOPIC.parse,
  subscriptions: SCHEMA.PUBSUB_SUBSCRIPTION.parse,
};

/** Parses an option that names a topic or a subscription, by the rule of the settings. */
export function resourceName(collection: keyof typeof RULES): (value: string) => string {
  return (value) => {
    try {
      return RULES[collection](value);
    } catch (error) {
      throw new InvalidArgumentError(`It ${(error as Error).message}.`);
    }
  };
}
