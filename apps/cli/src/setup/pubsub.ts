import { UsageError } from '#common';
import { type Settings, spillwayOf } from '#config';
import {
  Admin,
  type Client,
  CLIENT_SETTINGS,
  createClient,
  deadLetterSubscriptionOf,
  fullName,
  takesFrom,
  topicOf,
} from '#pubsub';
import { type Result, type Step, step } from './step';

export const PUBSUB_SETTINGS = [
  ...CLIENT_SETTINGS,
  'PUBSUB_SUBSCRIPTION',
  'PUBSUB_ACK_DEADLINE_SECONDS',
  'PUBSUB_BACKFILL_SUBSCRIPTION',
  'PUBSUB_SPILLWAY_TOPIC',
  'PUBSUB_DEAD_LETTER_TOPIC',
] as const;
type PubsubSettings = Pick<Settings, (typeof PUBSUB_SETTINGS)[number]>;

export interface PubsubFlags {
  readonly topic?: string;
  readonly backfillTopic?: string;
  readonly dryRun?: boolean;
}

/** A subscription, and the topic that it should take from if one is named. */
interface Pair {
  readonly subscription: string;
  readonly topic: string | undefined;
  /** The flag or setting that names the topic. */
  readonly namedBy: keyof typeof ROLES;
}

/** The roles that the worker's account needs on each pair. */
const ROLES = {
  '--topic': { topic: [], subscription: ['subscriber'] },
  '--backfill-topic': { topic: [], subscription: ['subscriber', 'viewer'] },
  PUBSUB_SPILLWAY_TOPIC: { topic: ['publisher'], subscription: ['subscriber', 'viewer'] },
  PUBSUB_DEAD_LETTER_TOPIC: {
    topic: ['publisher', 'viewer'],
    subscription: ['subscriber', 'viewer'],
  },
};

type Role = Readonly<Record<'role' | 'kind' | 'name', string>>;

const rolesOn = (pair: Pair): Role[] =>
  (['topic', 'subscription'] as const).flatMap((kind) =>
    ROLES[pair.namedBy][kind].map((role) => ({
      role: `roles/pubsub.${role}`,
      kind,
      name: pair[kind] ?? '',
    })),
  );

/** What the settings and flags name, by full names. */
function pairsOf(client: Client, settings: PubsubSettings, flags: PubsubFlags): Pair[] {
  const { topic: spillway, subscription: backfill } = spillwayOf(settings);
  const deadLetters = settings.PUBSUB_DEAD_LETTER_TOPIC;
  if (flags.backfillTopic !== undefined && spillway !== undefined) {
    throw new UsageError(
      '--backfill-topic is for a PUBSUB_BACKFILL_SUBSCRIPTION with no PUBSUB_SPILLWAY_TOPIC; leave it out',
    );
  }
  const pair = (namedBy: Pair['namedBy'], subscription: string, topic?: string): Pair => ({
    subscription: fullName(client, 'subscriptions', subscription),
    topic: topic && fullName(client, 'topics', topic),
    namedBy,
  });
  const pairs = [
    pair('--topic', settings.PUBSUB_SUBSCRIPTION, flags.topic),
    spillway === undefined
      ? pair('--backfill-topic', backfill, flags.backfillTopic)
      : pair('PUBSUB_SPILLWAY_TOPIC', backfill, spillway),
  ];
  if (deadLetters === undefined) return pairs;
  const subscription = deadLetterSubscriptionOf(deadLetters);
  return [...pairs, pair('PUBSUB_DEAD_LETTER_TOPIC', subscription, deadLetters)];
}

/** A pair whose topic is not named gets the one that its subscription is attached to. */
async function withTopic(admin: Admin, pair: Pair): Promise<Pair> {
  if (pair.topic !== undefined) return pair;
  const found = await admin.subscription(pair.subscription);
  if (found === 'missing') {
    throw new UsageError(
      `${pair.subscription} does not exist; name its topic with ${pair.namedBy}`,
    );
  }
  return found === 'hidden' ? pair : { ...pair, topic: topicOf(found) };
}

function refuseSharedTopic(pairs: readonly Pair[]): void {
  for (const pair of pairs) {
    const twin = pairs.find((other) => other !== pair && other.topic === pair.topic);
    if (pair.topic === undefined || !twin) continue;
    throw new UsageError(
      `${pair.subscription} and ${twin.subscription} would both take from ${pair.topic}, so messages would come twice or go in a circle; change ${twin.namedBy}`,
    );
  }
}

async function setUpTopic(admin: Admin, topic: string, dryRun: boolean): Promise<Result> {
  const found = await admin.topic(topic);
  if (found === 'hidden') {
    // A shared topic may belong to a project where the account can only attach subscriptions.
    return { outcome: 'skipped', detail: 'The account may not read it, so it is taken to exist' };
  }
  if (found !== 'missing') return { outcome: 'exists' };
  if (!dryRun) await admin.createTopic(topic);
  return { outcome: dryRun ? 'would-create' : 'created' };
}

async function setUpSubscription(
  admin: Admin,
  { subscription, topic = '', namedBy }: Pair,
  ackDeadlineSeconds: number,
  dryRun: boolean,
): Promise<Result> {
  const found = await admin.subscription(subscription);
  if (found === 'missing') {
    if (!dryRun) await admin.createSubscription(subscription, topic, ackDeadlineSeconds);
    const detail = `On ${topic}. Never expires, and keeps messages for ${admin.retentionDays} days`;
    return { outcome: dryRun ? 'would-create' : 'created', detail };
  }
  if (found === 'hidden') {
    const detail = 'The account may not read it; run setup as one with roles/pubsub.editor';
    return { outcome: 'failed', detail };
  }
  if (takesFrom(found, topic)) return { outcome: 'exists' };
  const attached = topicOf(found);
  const detail = attached
    ? `It is attached to ${attached}, not to ${topic}, and that cannot be changed; correct ${namedBy}, or use another subscription`
    : 'Its topic was deleted or detached it, so nothing arrives; delete it and run setup again';
  return { outcome: 'failed', detail };
}

/** Creates what is missing. It throws a `UsageError` first if the topics given cannot be right. */
export async function setUpPubsub(
  settings: PubsubSettings,
  flags: PubsubFlags,
): Promise<{ steps: Step[]; roles: Role[] }> {
  const { dryRun = false } = flags;
  const client = createClient(settings);
  const named = pairsOf(client, settings, flags);
  const steps: Step[] = [];
  try {
    const admin = await Admin.connect(client);
    const pairs = await Promise.all(named.map((pair) => withTopic(admin, pair)));
    refuseSharedTopic(pairs);
    for (const pair of pairs) {
      const { topic, subscription } = pair;
      if (topic) steps.push(await step('topic', topic, () => setUpTopic(admin, topic, dryRun)));
      const setUp = (): Promise<Result> =>
        setUpSubscription(admin, pair, settings.PUBSUB_ACK_DEADLINE_SECONDS, dryRun);
      steps.push(await step('subscription', subscription, setUp));
    }
  } catch (error) {
    if (error instanceof UsageError) throw error;
    const detail = (error as Error).message;
    steps.push({ kind: 'pubsub', name: settings.PUBSUB_PROJECT_ID, outcome: 'failed', detail });
  } finally {
    await client.close();
  }
  return { steps, roles: named.flatMap(rolesOn) };
}
