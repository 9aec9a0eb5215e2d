/** What `sluice check` says of the features that change what a worker receives or may publish. */
import type { SubscriptionFacts, TopicFacts } from './admin';

const run = (subscription: string, flag: string): string =>
  `Run: gcloud pubsub subscriptions update ${subscription} ${flag}`;

const transformWarning = (name: string): string =>
  `${name} has a message transform, which can change or drop a message before Sluice reads it; remove it unless that is meant`;

/** The ways in which a subscription can lose messages, whoever takes from it. */
export function lossWarnings(name: string, facts: SubscriptionFacts): string[] {
  const { expiryDays, transforms, deadLetterPolicy: policy } = facts;
  return [
    expiryDays !== undefined &&
      `${name} expires, with its messages, after ${expiryDays} days unused. ${run(name, '--expiration-period=never')}`,
    policy !== undefined &&
      `The dead-letter policy of ${name} moves a message to ${policy.topic} after ${policy.maxAttempts} deliveries. A message that is held and given back uses one, as at each restart of a worker, so ${policy.maxAttempts} restarts in one outage would remove good messages. ${run(name, '--clear-dead-letter-policy')}`,
    transforms && transformWarning(name),
  ].filter((warning) => warning !== false);
}

/** The features of a subscription that a worker supports, with what each costs. */
export function deliveryNotes({ ordered, exactlyOnce }: SubscriptionFacts): string[] {
  return [
    ordered &&
      'It delivers in order, which Sluice does not need: one redelivery repeats all later messages of that ordering key, and a held message can delay others',
    exactlyOnce &&
      'It delivers exactly once, which Sluice does not need: each receipt takes a further request, and the ack of an expired lease is refused',
  ].filter((note) => note !== false);
}

/** `ifRefused` says what follows when the topic's schema refuses what Sluice publishes there. */
export function topicWarnings(name: string, facts: TopicFacts, ifRefused: string): string[] {
  const { schema, binary, transforms } = facts;
  return [
    schema !== undefined &&
      `${name} refuses messages that do not fit the schema ${schema}, so ${ifRefused}`,
    binary &&
      `${name} takes messages in a binary encoding, which a worker cannot read; use the JSON encoding`,
    transforms && transformWarning(name),
  ].filter((warning) => warning !== false);
}
