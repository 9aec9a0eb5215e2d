import type { protos } from '@google-cloud/pubsub';
import { type Client, connect, fullName, readSubscription } from './client';
import { explained, lacksRole, Status, statusOf, within } from './errors';

export type Collection = 'topics' | 'subscriptions';
export type SubscriptionSettings = protos.google.pubsub.v1.ISubscription;
export type TopicSettings = protos.google.pubsub.v1.ITopic;

/** `hidden` means that the account may not look, which says nothing about whether it exists. */
export type Absent = 'missing' | 'hidden';

const TIMEOUT_MS = 10_000;
const CONNECT_TIMEOUT_MS = 5000;

/** The client writes a call's routing header into its options, so each call needs its own. */
const once = (): { timeout: number; retry: null } => ({ timeout: TIMEOUT_MS, retry: null });

/** The name that `sluice setup` gives the subscription of a dead-letter topic. */
export function deadLetterSubscriptionOf(topic: string): string {
  return `${topic.replace('/topics/', '/subscriptions/')}-sluice`;
}

/** The full name of a subscription's topic. It is undefined if that was deleted or has detached it. */
export function topicOf({ topic, detached }: SubscriptionSettings): string | undefined {
  return !topic || detached || topic === '_deleted-topic_' ? undefined : topic;
}

/**
 * Whether a subscription is seen to be attached to the topic with this full name. A project may be
 * named by its id or by its number, which nothing here can match, so those are taken to agree.
 */
export function takesFrom(subscription: SubscriptionSettings | Absent, topic: string): boolean {
  const attached = typeof subscription === 'string' ? undefined : topicOf(subscription);
  if (attached === undefined) return false;
  const [, project, , name] = attached.split('/');
  const [, wantedProject, , wantedName] = topic.split('/');
  const isNumber = (text: string): boolean => /^\d+$/.test(text);
  const sameProject = project === wantedProject || isNumber(project) !== isNumber(wantedProject);
  return sameProject && name === wantedName;
}

/** Looks at and creates topics and subscriptions. No call takes a message or waits for long. */
export class Admin {
  private constructor(readonly client: Client) {}

  /** Rejects, saying what to do, without credentials or a connection. */
  static async connect(client: Client): Promise<Admin> {
    const connected = within(TIMEOUT_MS, connect(client, CONNECT_TIMEOUT_MS));
    await explained('reach Pub/Sub', 'roles/pubsub.viewer', connected);
    return new Admin(client);
  }

  /** The longest that a subscription can keep messages here. */
  get retentionDays(): number {
    return this.client.isEmulator ? 7 : 31;
  }

  nameOf(collection: Collection, name: string): string {
    return fullName(this.client, collection, name);
  }

  topic(name: string): Promise<TopicSettings | Absent> {
    return this.look(name, async () => (await this.client.topic(name).getMetadata(once()))[0]);
  }

  subscription(name: string): Promise<SubscriptionSettings | Absent> {
    const subscription = this.nameOf('subscriptions', name);
    return this.look(name, () => readSubscription(this.client, subscription, TIMEOUT_MS));
  }

  /** A topic with no subscription accepts messages and keeps none. */
  hasSubscriptions(topic: string): Promise<boolean | Absent> {
    return this.look(topic, async () => {
      const [found] = await this.client.topic(topic).getSubscriptions({ gaxOpts: once() });
      return found.length > 0;
    });
  }

  /** Like `hasSubscriptions`, but an account that may read only the subscription can tell too. */
  async keepsDeadLetters(topic: string): Promise<boolean | Absent> {
    const any = await this.hasSubscriptions(topic);
    if (any !== 'hidden') return any;
    const own = await this.subscription(deadLetterSubscriptionOf(topic));
    return takesFrom(own, this.nameOf('topics', topic)) || 'hidden';
  }

  /** Whether the account has a permission. The emulator cannot say, which gives `hidden`. */
  may(collection: Collection, name: string, permission: string): Promise<boolean | Absent> {
    return this.look(name, async () => {
      const resource = this.nameOf(collection, name);
      const { iam } =
        collection === 'topics' ? this.client.topic(resource) : this.client.subscription(resource);
      const [granted] = await iam.testPermissions([permission], once());
      return granted[permission];
    });
  }

  createTopic(name: string): Promise<void> {
    return this.create(name, this.client.createTopic(name, once()));
  }

  /** It never expires, and has no dead-letter policy, which could remove good messages. */
  async createSubscription(name: string, topic: string, ackDeadlineSeconds: number): Promise<void> {
    const subscription = {
      name: this.nameOf('subscriptions', name),
      topic: this.nameOf('topics', topic),
      ackDeadlineSeconds,
      messageRetentionDuration: { seconds: this.retentionDays * 86_400 },
      // A policy with no time to live means never. No policy means 31 days.
      expirationPolicy: {},
    };
    const api = await this.client.subscriberApi();
    await this.create(name, api.createSubscription(subscription, once()));
  }

  private look<T>(name: string, request: () => Promise<T>): Promise<T | Absent> {
    const answer = within(TIMEOUT_MS, request()).catch((error: unknown): Absent => {
      const status = statusOf(error);
      if (status === Status.notFound) return 'missing';
      if (lacksRole(error) || status === Status.unimplemented) return 'hidden';
      throw error;
    });
    return explained(`look up ${name}`, 'roles/pubsub.viewer', answer);
  }

  private async create(name: string, request: Promise<unknown>): Promise<void> {
    const made = within(TIMEOUT_MS, request).catch((error: unknown) => {
      if (statusOf(error) !== Status.alreadyExists) throw error;
    });
    await explained(`create ${name}`, 'roles/pubsub.editor', made);
  }
}
