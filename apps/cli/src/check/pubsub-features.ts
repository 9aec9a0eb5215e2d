// What `sluice check` says of the features that change what a worker receives or may publish.
import type { SubscriptionSettings, TopicSettings } from '#pubsub';

const DEFAULT_EXPIRY_DAYS = 31;
const DEFAULT_ATTEMPTS = 5;

const isSaid = (sentence: unknown): sentence is string => typeof sentence === 'string';

function transformWarning(
  name: string,
  { messageTransforms }: TopicSettings | SubscriptionSettings,
): string | undefined {
  if (!messageTransforms?.some(({ disabled }) => !disabled)) return undefined;
  return `${name} has a message transform, which can change or drop a message before Sluice reads it; remove it unless that is meant`;
}

/** After how many idle days a subscription is deleted, or 0 for never. The emulator has no default. */
function expiryDaysOf({ expirationPolicy }: SubscriptionSettings, isEmulator: boolean): number {
  if (expirationPolicy) return Number(expirationPolicy.ttl?.seconds ?? 0) / 86_400;
  return isEmulator ? 0 : DEFAULT_EXPIRY_DAYS;
}

/** The ways in which a subscription can lose messages, whoever takes from it. */
export function lossWarnings(
  name: string,
  subscription: SubscriptionSettings,
  isEmulator: boolean,
): string[] {
  const update = `Run: gcloud pubsub subscriptions update ${name}`;
  const expiryDays = expiryDaysOf(subscription, isEmulator);
  const movedTo = subscription.deadLetterPolicy?.deadLetterTopic || undefined;
  const attempts = subscription.deadLetterPolicy?.maxDeliveryAttempts || DEFAULT_ATTEMPTS;
  return [
    expiryDays > 0 &&
      `${name} expires, with its messages, after ${expiryDays} days unused. ${update} --expiration-period=never`,
    movedTo &&
      `The dead-letter policy of ${name} moves a message to ${movedTo} after ${attempts} deliveries. A message that is held and given back uses one, as at each restart of a worker, so ${attempts} restarts in one outage would remove good messages. ${update} --clear-dead-letter-policy`,
    transformWarning(name, subscription),
  ].filter(isSaid);
}

/** The features of a subscription that a worker supports, with what each costs. */
export function deliveryNotes(subscription: SubscriptionSettings): string[] {
  return [
    subscription.enableMessageOrdering &&
      'It delivers in order, which Sluice does not need: one redelivery repeats all later messages of that ordering key, and a held message can delay others',
    subscription.enableExactlyOnceDelivery &&
      'It delivers exactly once, which Sluice does not need: each receipt takes a further request, and the ack of an expired lease is refused',
  ].filter(isSaid);
}

/** Where a subscription sends its messages, if it pushes or exports them. */
export function destinationOf(subscription: SubscriptionSettings): string | null | undefined {
  return (
    // A push address may carry a secret in its query.
    subscription.pushConfig?.pushEndpoint?.split('?')[0] ||
    subscription.bigqueryConfig?.table ||
    subscription.cloudStorageConfig?.bucket ||
    subscription.bigtableConfig?.table
  );
}

/** `ifRefused` says what follows when the topic's schema refuses what Sluice publishes there. */
export function topicWarnings(name: string, topic: TopicSettings, ifRefused: string): string[] {
  const schema = topic.schemaSettings?.schema || undefined;
  return [
    schema && `${name} refuses messages that do not fit the schema ${schema}, so ${ifRefused}`,
    topic.schemaSettings?.encoding === 'BINARY' &&
      `${name} takes messages in a binary encoding, which a worker cannot read; use the JSON encoding`,
    transformWarning(name, topic),
  ].filter(isSaid);
}
