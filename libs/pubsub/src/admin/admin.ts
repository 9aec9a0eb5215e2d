import type { protos } from '@google-cloud/pubsub';
import { type Client, connect, fullName, readSubscription, type SubscriberApi } from '../client';
import { explained, lacksRole, Status, statusOf, within } from '../errors';

export type Collection = 'topics' | 'subscriptions';

/** `hidden`: the account may not look, which says nothing about whether it exists. */
export type Absent = 'missing' | 'hidden';

export interface SubscriptionFacts {
  /** The full name. Undefined if it was deleted or detached, so that nothing arrives any more. */
  readonly topic: string | undefined;
  /** Where messages go in place of being pulled. */
  readonly deliversTo: string | undefined;
  readonly filter: string | undefined;
  /** Undefined if it never expires. */
  readonly expiryDays: number | undefined;
  readonly deadLetterPolicy: { readonly topic: string; readonly maxAttempts: number } | undefined;
  /** It has a retry policy, so a message that is given back stays away for a while. */
  readonly delaysRedelivery: boolean;
  readonly ordered: boolean;
  readonly exactlyOnce: boolean;
  readonly transforms: boolean;
}

export interface TopicFacts {
  readonly schema: string | undefined;
  /** The schema is for a binary encoding, and not for JSON. */
  readonly binary: boolean;
  readonly transforms: boolean;
}

const SECONDS_PER_DAY = 86_400;
const DEFAULT_EXPIRY_DAYS = 31;
const DEFAULT_ATTEMPTS = 5;
const TIMEOUT_MS = 10_000;
const CONNECT_TIMEOUT_MS = 5000;

/** The client writes a call's routing header into its options, so each call needs its own. */
const once = (): { timeout: number; retry: null } => ({ timeout: TIMEOUT_MS, retry: null });

/** The name that `sluice setup` gives the subscription of a dead-letter topic. */
export function deadLetterSubscriptionOf(topic: string): string {
  return `${topic.replace('/topics/', '/subscriptions/')}-sluice`;
}

function hasTransforms(found: Pick<protos.google.pubsub.v1.ITopic, 'messageTransforms'>): boolean {
  return found.messageTransforms?.some(({ disabled }) => !disabled) ?? false;
}

/** Looks at and creates topics and subscriptions. No call takes a message or waits for long. */
export class Admin {
  private constructor(
    private readonly client: Client,
    private readonly api: SubscriberApi,
  ) {}

  /** Rejects, saying what to do, without credentials or a connection. */
  static async connect(client: Client): Promise<Admin> {
    const api = within(TIMEOUT_MS, connect(client, CONNECT_TIMEOUT_MS));
    return new Admin(client, await explained('reach Pub/Sub', 'roles/pubsub.viewer', api));
  }

  /** The longest that a subscription can keep messages here. */
  get retentionDays(): number {
    return this.client.isEmulator ? 7 : 31;
  }

  nameOf(collection: Collection, name: string): string {
    return fullName(this.client, collection, name);
  }

  topic(name: string): Promise<TopicFacts | Absent> {
    return this.look(name, async () => {
      const [found] = await this.client.topic(name).getMetadata(once());
      return {
        schema: found.schemaSettings?.schema || undefined,
        binary: found.schemaSettings?.encoding === 'BINARY',
        transforms: hasTransforms(found),
      };
    });
  }

  subscription(name: string): Promise<SubscriptionFacts | Absent> {
    return this.look(name, async () => {
      const subscription = this.nameOf('subscriptions', name);
      return this.factsOf(await readSubscription(this.client, subscription, TIMEOUT_MS));
    });
  }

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
    return (typeof own !== 'string' && own.topic === this.nameOf('topics', topic)) || 'hidden';
  }

  /** Whether a subscription exists, and is attached to a topic as far as the account may look. */
  async mayBeAttached(subscription: string, topic: string): Promise<boolean> {
    const found = await this.subscription(subscription);
    if (typeof found === 'string') return found === 'hidden';
    return found.topic === this.nameOf('topics', topic);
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
  createSubscription(name: string, topic: string, ackDeadlineSeconds: number): Promise<void> {
    const subscription = {
      name: this.nameOf('subscriptions', name),
      topic: this.nameOf('topics', topic),
      ackDeadlineSeconds,
      messageRetentionDuration: { seconds: this.retentionDays * SECONDS_PER_DAY },
      // A policy with no time to live means never. No policy means 31 days.
      expirationPolicy: {},
    };
    return this.create(name, this.api.createSubscription(subscription, once()));
  }

  private factsOf(found: protos.google.pubsub.v1.ISubscription): SubscriptionFacts {
    const { expirationPolicy, deadLetterPolicy } = found;
    const unstatedExpiry = this.client.isEmulator ? undefined : DEFAULT_EXPIRY_DAYS;
    const attached = !found.detached && found.topic !== '_deleted-topic_';
    return {
      topic: (attached && found.topic) || undefined,
      deliversTo:
        found.pushConfig?.pushEndpoint ||
        found.bigqueryConfig?.table ||
        found.cloudStorageConfig?.bucket ||
        found.bigtableConfig?.table ||
        undefined,
      filter: found.filter || undefined,
      expiryDays: expirationPolicy
        ? Number(expirationPolicy.ttl?.seconds ?? 0) / SECONDS_PER_DAY || undefined
        : unstatedExpiry,
      deadLetterPolicy: deadLetterPolicy?.deadLetterTopic
        ? {
            topic: deadLetterPolicy.deadLetterTopic,
            maxAttempts: deadLetterPolicy.maxDeliveryAttempts || DEFAULT_ATTEMPTS,
          }
        : undefined,
      delaysRedelivery: Boolean(found.retryPolicy),
      ordered: found.enableMessageOrdering === true,
      exactlyOnce: found.enableExactlyOnceDelivery === true,
      transforms: hasTransforms(found),
    };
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
