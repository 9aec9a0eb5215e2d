import { invalid } from './protos';
import type { Draft, Seconds, SubscriptionConfig, TopicConfig } from './types';

const DAY_SECONDS = 86_400;
const MAX_PUBLISH_BYTES = 10_000_000;
const MAX_ACK_REQUEST_BYTES = 524_288;

function checkRange(what: string, value: number, min: number, max: number): void {
  if (value < min || value > max) throw invalid(`${what} is ${value}, not from ${min} to ${max}.`);
}

export function checkPublish(messages: readonly Draft[]): void {
  checkRange('The number of messages', messages.length, 1, 1000);
  let bytes = 0;
  for (const { data, attributes, orderingKey } of messages) {
    const pairs = Object.entries(attributes);
    if (data.length === 0 && pairs.length === 0) throw invalid('A message is empty.');
    checkRange('The number of attributes', pairs.length, 0, 100);
    checkRange('The size of an ordering key', Buffer.byteLength(orderingKey), 0, 1024);
    bytes += data.length;
    for (const [key, value] of pairs) {
      // The client's own tracing attribute is the exception.
      if (/^goog(?!client_)/i.test(key)) throw invalid(`The attribute key ${key} is reserved.`);
      checkRange('The size of an attribute key', Buffer.byteLength(key), 1, 256);
      checkRange(`The size of the attribute ${key}`, Buffer.byteLength(value), 0, 1024);
      bytes += Buffer.byteLength(key) + Buffer.byteLength(value);
    }
  }
  checkRange('The size of the request', bytes, 0, MAX_PUBLISH_BYTES);
}

/** Flow control counts a message's attributes as well as its body. */
export function sizeOf({ data, attributes }: Draft): number {
  let bytes = data.length;
  for (const key in attributes) bytes += Buffer.byteLength(key + attributes[key]);
  return bytes;
}

/** The limit is on the encoded request, where each string also has a tag and a length. */
export function checkAckRequest(subscription: string, ackIds: readonly string[]): void {
  if (ackIds.length === 0) throw invalid('No ack ids were given.');
  let bytes = 0;
  for (const { length } of [subscription, ...ackIds]) bytes += length + (length < 128 ? 2 : 3);
  if (bytes > MAX_ACK_REQUEST_BYTES) {
    throw invalid(`Request payload size exceeds the limit: ${MAX_ACK_REQUEST_BYTES} bytes.`);
  }
}

export function checkDeadline(seconds: number, minSeconds: number): void {
  checkRange('The ack deadline', seconds, minSeconds, 600);
}

function checkName(name: string, kind: string): void {
  const pattern = new RegExp(`^projects/[^/]+/${kind}/(?!goog)[A-Za-z][\\w.~+%-]{2,254}$`);
  if (!pattern.test(name)) throw invalid(`Invalid resource name given (name=${name}).`);
}

function checkRetention(retention: Seconds | null | undefined): void {
  if (retention) checkRange('The retention in seconds', retention.seconds, 600, 31 * DAY_SECONDS);
}

export function checkTopic(config: TopicConfig): void {
  checkName(config.name, 'topics');
  checkRetention(config.messageRetentionDuration);
}

/** Checks the settings, and fills in the service's defaults. */
export function completeSubscription(given: SubscriptionConfig): SubscriptionConfig {
  const policy = given.deadLetterPolicy;
  const config = {
    ...given,
    ackDeadlineSeconds: given.ackDeadlineSeconds || (given.enableExactlyOnceDelivery ? 60 : 10),
    messageRetentionDuration: given.messageRetentionDuration ?? { seconds: 7 * DAY_SECONDS },
    expirationPolicy: given.expirationPolicy ?? { ttl: { seconds: 31 * DAY_SECONDS } },
    deadLetterPolicy: policy && { ...policy, maxDeliveryAttempts: policy.maxDeliveryAttempts || 5 },
  };
  checkName(config.name, 'subscriptions');
  checkDeadline(config.ackDeadlineSeconds, 10);
  checkRetention(config.messageRetentionDuration);
  checkRange('The size of the filter', Buffer.byteLength(config.filter ?? ''), 0, 256);
  const ttl = config.expirationPolicy.ttl;
  const minTtlSeconds = Math.max(DAY_SECONDS, config.messageRetentionDuration.seconds);
  if (ttl) checkRange('The expiration in seconds', ttl.seconds, minTtlSeconds, Infinity);
  if (config.deadLetterPolicy) {
    checkRange('The delivery attempts', config.deadLetterPolicy.maxDeliveryAttempts, 5, 100);
  }
  return config;
}
