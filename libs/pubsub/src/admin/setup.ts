import { UsageError } from '#common';
import { type Settings, spillwayOf } from '#config';
import { type Client, fullName } from '../client';
import { type Admin, deadLetterSubscriptionOf } from './admin';

export const SETUP_SETTINGS = [
  'PUBSUB_SUBSCRIPTION',
  'PUBSUB_ACK_DEADLINE_SECONDS',
  'PUBSUB_BACKFILL_SUBSCRIPTION',
  'PUBSUB_SPILLWAY_TOPIC',
  'PUBSUB_DEAD_LETTER_TOPIC',
] as const;
type SetupSettings = Pick<Settings, (typeof SETUP_SETTINGS)[number]>;

export interface SetupOptions {
  readonly topic?: string;
  readonly backfillTopic?: string;
  readonly dryRun?: boolean;
}

interface Result {
  readonly outcome: 'exists' | 'created' | 'would-create' | 'skipped' | 'failed';
  readonly detail?: string;
}

interface SetupTask {
  readonly kind: 'topic' | 'subscription';
  readonly name: string;
  readonly run: () => Promise<Result>;
}

/** A subscription, and the topic that it should take from. */
interface Pair {
  readonly subscription: string;
  readonly topic: string | undefined;
  /** The flag or setting that names the topic. */
  readonly namedBy: string;
}

const failed = (detail: string): Result => ({ outcome: 'failed', detail });

function pairsOf(settings: SetupSettings, { topic, backfillTopic }: SetupOptions): Pair[] {
  const { topic: spillway, subscription: backfill } = spillwayOf(settings);
  const deadLetters = settings.PUBSUB_DEAD_LETTER_TOPIC;
  if (backfillTopic !== undefined && spillway !== undefined) {
    throw new UsageError(
      '--backfill-topic is for a PUBSUB_BACKFILL_SUBSCRIPTION with no PUBSUB_SPILLWAY_TOPIC; leave it out',
    );
  }
  const pairs: Pair[] = [{ subscription: settings.PUBSUB_SUBSCRIPTION, topic, namedBy: '--topic' }];
  const namedBy = spillway === undefined ? '--backfill-topic' : 'PUBSUB_SPILLWAY_TOPIC';
  pairs.push({ subscription: backfill, topic: spillway ?? backfillTopic, namedBy });
  if (deadLetters !== undefined) {
    const subscription = deadLetterSubscriptionOf(deadLetters);
    pairs.push({ subscription, topic: deadLetters, namedBy: 'PUBSUB_DEAD_LETTER_TOPIC' });
  }
  return pairs;
}

/** A role that the worker's account needs on one topic or subscription. */
export interface Role {
  readonly role: string;
  readonly kind: 'topic' | 'subscription';
  readonly name: string;
}

export function rolesOf(client: Client, settings: SetupSettings): Role[] {
  const { topic: spillway, subscription: backfill } = spillwayOf(settings);
  const deadLetters = settings.PUBSUB_DEAD_LETTER_TOPIC;
  const on = (kind: Role['kind'], name: string | undefined, ...roles: string[]): Role[] =>
    name === undefined
      ? []
      : roles.map((role) => ({
          role: `roles/pubsub.${role}`,
          kind,
          name: fullName(client, `${kind}s`, name),
        }));
  return [
    ...on('subscription', settings.PUBSUB_SUBSCRIPTION, 'subscriber'),
    ...on('topic', spillway, 'publisher'),
    ...on('subscription', backfill, 'subscriber', 'viewer'),
    ...on('topic', deadLetters, 'publisher', 'viewer'),
    ...on(
      'subscription',
      deadLetters && deadLetterSubscriptionOf(deadLetters),
      'subscriber',
      'viewer',
    ),
  ];
}

/**
 * Gives a task for each topic and subscription, to be run in order. It creates nothing itself, and
 * throws a `UsageError` if the topics given cannot be right.
 */
export async function planSetup(
  admin: Admin,
  settings: SetupSettings,
  options: SetupOptions,
): Promise<SetupTask[]> {
  const pairs = await Promise.all(
    pairsOf(settings, options).map(async ({ subscription, topic, namedBy }) => {
      const found = await admin.subscription(subscription);
      const attached = typeof found === 'string' ? undefined : found.topic;
      return {
        subscription: admin.nameOf('subscriptions', subscription),
        topic: topic === undefined ? attached : admin.nameOf('topics', topic),
        namedBy,
        found,
      };
    }),
  );
  for (const { subscription, topic, namedBy, found } of pairs) {
    if (topic === undefined && found === 'missing') {
      throw new UsageError(`${subscription} does not exist; name its topic with ${namedBy}`);
    }
    const twin = pairs.find((other) => other.topic === topic && other.namedBy !== namedBy);
    if (topic !== undefined && twin) {
      throw new UsageError(
        `${subscription} and ${twin.subscription} would both take from ${topic}, so messages would come twice or go in a circle; change ${twin.namedBy}`,
      );
    }
  }

  const create = async (make: () => Promise<void>, detail?: string): Promise<Result> => {
    if (!options.dryRun) await make();
    return { outcome: options.dryRun ? 'would-create' : 'created', detail };
  };
  const setUpTopic = async (topic: string): Promise<Result> => {
    const found = await admin.topic(topic);
    if (found === 'missing') return create(() => admin.createTopic(topic));
    if (found !== 'hidden') return { outcome: 'exists' };
    // A shared topic may belong to a project where the account can only attach subscriptions.
    return { outcome: 'skipped', detail: 'The account may not read it, so it is taken to exist' };
  };

  const tasks: SetupTask[] = [];
  for (const { subscription, topic, namedBy, found } of pairs) {
    if (topic !== undefined)
      tasks.push({ kind: 'topic', name: topic, run: () => setUpTopic(topic) });
    const setUpSubscription = async (): Promise<Result> => {
      if (found === 'missing' && topic !== undefined) {
        return create(
          () => admin.createSubscription(subscription, topic, settings.PUBSUB_ACK_DEADLINE_SECONDS),
          `On ${topic}. Never expires, and keeps messages for ${admin.retentionDays} days`,
        );
      }
      if (typeof found === 'string') {
        return failed('The account may not read it; run setup as one with roles/pubsub.editor');
      }
      if (found.topic === undefined) {
        return failed(
          'Its topic was deleted or detached it, so nothing arrives; delete it and run setup again',
        );
      }
      if (found.topic !== topic) {
        return failed(
          `It is attached to ${found.topic}, not to ${topic ?? ''}, and that cannot be changed; correct ${namedBy}, or use another subscription`,
        );
      }
      return { outcome: 'exists' };
    };
    tasks.push({ kind: 'subscription', name: subscription, run: setUpSubscription });
  }
  return tasks;
}
