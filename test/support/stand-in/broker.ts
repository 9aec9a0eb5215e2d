import { status } from '@grpc/grpc-js';
import { checkTopic, completeSubscription } from './limits';
import { RpcError } from './protos';
import { Subscription } from './subscription';
import type { Draft, LeaseOptions, Message, SubscriptionConfig, TopicConfig } from './types';

export interface Topic {
  config: TopicConfig;
  readonly subscriptions: Set<Subscription>;
}

const DETACHED = 'The subscription is detached from its topic.';

export const notFound = (name: string) =>
  new RpcError(status.NOT_FOUND, `Resource not found (resource=${name.split('/').pop()!}).`);

function found<T>(resources: Map<string, T>, name: string): T {
  const resource = resources.get(name);
  if (resource === undefined) throw notFound(name);
  return resource;
}

function checkFree(resources: Map<string, unknown>, name: string): void {
  if (resources.has(name)) throw new RpcError(status.ALREADY_EXISTS, `${name} already exists.`);
}

/** Topics and subscriptions, by full resource name. */
export class Broker {
  readonly topics = new Map<string, Topic>();
  readonly subscriptions = new Map<string, Subscription>();
  private lastMessageId = 0;

  constructor(private readonly options: LeaseOptions) {}

  topic(name: string): Topic {
    return found(this.topics, name);
  }

  subscription(name: string): Subscription {
    return found(this.subscriptions, name);
  }

  /** A subscription that is detached, or that pushes or exports its messages, cannot be pulled. */
  pullable(name: string): Subscription {
    const subscription = this.subscription(name);
    const { detached, pushConfig, bigqueryConfig, cloudStorageConfig, bigtableConfig } =
      subscription.config;
    if (detached) throw new RpcError(status.FAILED_PRECONDITION, DETACHED);
    if (pushConfig?.pushEndpoint || bigqueryConfig || cloudStorageConfig || bigtableConfig) {
      const details = 'This method is not supported for this subscription type.';
      throw new RpcError(status.FAILED_PRECONDITION, details);
    }
    return subscription;
  }

  createTopic(config: TopicConfig): void {
    checkTopic(config);
    checkFree(this.topics, config.name);
    this.topics.set(config.name, { config, subscriptions: new Set() });
  }

  deleteTopic(name: string): void {
    for (const { config } of this.topic(name).subscriptions) config.topic = '_deleted-topic_';
    this.topics.delete(name);
  }

  createSubscription(given: SubscriptionConfig): Subscription {
    const config = completeSubscription(given);
    checkFree(this.subscriptions, config.name);
    const topic = this.topic(config.topic);
    if (config.deadLetterPolicy) this.topic(config.deadLetterPolicy.deadLetterTopic);
    const subscription = new Subscription(config, this.options, (target, message) => {
      if (this.topics.has(target)) this.publish(target, message);
    });
    topic.subscriptions.add(subscription);
    this.subscriptions.set(config.name, subscription);
    return subscription;
  }

  deleteSubscription(name: string): void {
    const subscription = this.subscription(name);
    this.subscriptions.delete(name);
    this.topics.get(subscription.config.topic)?.subscriptions.delete(subscription);
    subscription.endStreams(status.NOT_FOUND, notFound(name).details);
  }

  detachSubscription(name: string): void {
    const subscription = this.subscription(name);
    subscription.config.detached = true;
    this.topics.get(subscription.config.topic)?.subscriptions.delete(subscription);
    subscription.endStreams(status.FAILED_PRECONDITION, DETACHED);
  }

  publish(topic: string, { data, attributes, orderingKey }: Draft, timeMs = Date.now()): Message {
    const publishTime = { seconds: Math.floor(timeMs / 1000), nanos: (timeMs % 1000) * 1e6 };
    const messageId = String(++this.lastMessageId);
    const message = { data, attributes, orderingKey, messageId, publishTime };
    for (const subscription of this.topic(topic).subscriptions) subscription.add(message);
    return message;
  }
}
