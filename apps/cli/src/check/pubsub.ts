import type { Settings } from '#config';
import { deadLetterSubscriptionOf } from '#dead-letters';
import { Admin, createClient, type SubscriptionFacts } from '#pubsub';
import { type Finding, Findings } from './finding';

const NO_VIEWER = 'the account may not read it, which roles/pubsub.viewer would allow';
const MISSING = 'It does not exist; check the name and PUBSUB_PROJECT_ID, or run `sluice setup`';

const RIGHTS = {
  subscriptions: {
    permission: 'pubsub.subscriptions.consume',
    verb: 'pull and ack',
    role: 'roles/pubsub.subscriber',
  },
  topics: { permission: 'pubsub.topics.publish', verb: 'publish', role: 'roles/pubsub.publisher' },
} as const;

export async function checkPubsub(settings: Settings): Promise<Finding[]> {
  const client = createClient(settings);
  const findings = new Findings('Pub/Sub');
  await findings.require(async () => {
    const admin = await Admin.connect(client);
    const emulator = settings.PUBSUB_EMULATOR_HOST;
    findings.add('ok', emulator ? `Connected to the emulator at ${emulator}` : 'Connected');
    findings.all.push(...(await checkResources(admin, settings)));
  });
  await client.close();
  return findings.all;
}

async function checkResources(admin: Admin, settings: Settings): Promise<Finding[]> {
  const {
    PUBSUB_SUBSCRIPTION: main,
    PUBSUB_BACKFILL_SUBSCRIPTION: backfill,
    PUBSUB_SPILLWAY_TOPIC: spillway,
    PUBSUB_DEAD_LETTER_TOPIC: deadLetters,
  } = settings;
  const groups: Findings[] = [];
  const about = async <T>(
    subject: string,
    check: (findings: Findings) => Promise<T>,
  ): Promise<T | undefined> => {
    const findings = new Findings(subject);
    groups.push(findings);
    let result: T | undefined;
    await findings.require(async () => {
      result = await check(findings);
    });
    return result;
  };
  const [mainFacts, backfillFacts] = await Promise.all(
    [main, backfill].map(async (name) =>
      name === undefined
        ? undefined
        : about(`Subscription ${name}`, (findings) => checkSubscription(admin, name, findings)),
    ),
  );
  if (mainFacts?.topic && mainFacts.topic === backfillFacts?.topic && !backfillFacts.filter) {
    groups[1].add(
      'warning',
      `It takes from the same topic as ${main} with no filter, so messages come twice; attach it to a spillway`,
    );
  }
  const checkOwnTopic = async (name: string, findings: Findings): Promise<void> => {
    await checkTopic(admin, name, findings);
    if (admin.nameOf('topics', name) !== mainFacts?.topic) return;
    findings.add('failed', `${main} takes from it, so messages would go in a circle; use another`);
  };
  if (spillway !== undefined) {
    await about(`Spillway ${spillway}`, async (findings) => {
      await checkOwnTopic(spillway, findings);
      checkDrain(admin.nameOf('topics', spillway), backfill ?? '', backfillFacts, findings);
    });
  }
  if (deadLetters !== undefined) {
    await about(`Dead-letter topic ${deadLetters}`, async (findings) => {
      await checkOwnTopic(deadLetters, findings);
      await checkKept(admin, deadLetters, findings);
    });
  }
  return groups.flatMap(({ all }) => all);
}

async function checkRight(
  admin: Admin,
  collection: keyof typeof RIGHTS,
  name: string,
  findings: Findings,
): Promise<void> {
  const { permission, verb, role } = RIGHTS[collection];
  const granted = await admin.may(collection, name, permission);
  if (granted === 'missing') throw new Error(MISSING);
  if (granted === 'hidden') {
    findings.add('unknown', `Cannot tell whether the account may ${verb}: the server does not say`);
  } else if (granted) findings.add('ok', `The account may ${verb}`);
  else findings.add('failed', `The account may not ${verb}; grant it ${role} there`);
}

async function checkTopic(admin: Admin, name: string, findings: Findings): Promise<void> {
  if ((await admin.topic(name)) === 'missing') throw new Error(MISSING);
  await checkRight(admin, 'topics', name, findings);
}

async function checkSubscription(
  admin: Admin,
  name: string,
  findings: Findings,
): Promise<SubscriptionFacts | undefined> {
  const facts = await admin.subscription(name);
  if (facts === 'missing') throw new Error(MISSING);
  await checkRight(admin, 'subscriptions', name, findings);
  if (facts === 'hidden') {
    findings.add('unknown', `Cannot tell its topic, expiry or dead-letter policy: ${NO_VIEWER}`);
    return undefined;
  }
  if (facts.topic === undefined) {
    findings.add(
      'failed',
      'Its topic was deleted or detached it, so nothing arrives; delete it and run `sluice setup`',
    );
  } else {
    findings.add('ok', `Takes from ${facts.topic}${facts.filter ? ` where ${facts.filter}` : ''}`);
  }
  if (facts.deliversTo !== undefined) {
    // A push address may carry a secret in its query.
    const where = facts.deliversTo.split('?')[0];
    findings.add(
      'failed',
      `It delivers to ${where}, so it cannot be pulled; use a pull subscription`,
    );
  }
  checkExpiry(name, facts, findings);
  if (facts.maxAttempts !== undefined) {
    findings.add(
      'warning',
      `Its dead-letter policy removes a message after ${facts.maxAttempts} deliveries, and counts the worker's waits as failures. Run: gcloud pubsub subscriptions update ${name} --clear-dead-letter-policy`,
    );
  }
  return facts;
}

function checkExpiry(name: string, { expiryDays }: SubscriptionFacts, findings: Findings): void {
  if (expiryDays === undefined) return;
  findings.add(
    'warning',
    `${name} expires, with its messages, after ${expiryDays} days unused. Run: gcloud pubsub subscriptions update ${name} --expiration-period=never`,
  );
}

function checkDrain(
  spillway: string,
  backfill: string,
  facts: SubscriptionFacts | undefined,
  findings: Findings,
): void {
  if (!facts) findings.add('unknown', `Cannot tell whether ${backfill} is attached to it`);
  else if (facts.topic !== spillway) {
    findings.add(
      'failed',
      `${backfill} is attached to ${facts.topic ?? 'no topic'}, so what is spilled would be lost; give PUBSUB_BACKFILL_SUBSCRIPTION a new name and run \`sluice setup\``,
    );
  } else if (facts.filter) {
    findings.add('warning', `${backfill} has a filter, so spilled messages that fail it are lost`);
  } else findings.add('ok', `Drained by ${backfill}`);
}

/** A topic with no subscription accepts messages and keeps none. */
async function checkKept(admin: Admin, topic: string, findings: Findings): Promise<void> {
  const name = deadLetterSubscriptionOf(topic);
  const facts = await admin.subscription(name);
  if (typeof facts !== 'string' && facts.topic === admin.nameOf('topics', topic)) {
    findings.add('ok', `Kept by ${name}`);
    checkExpiry(name, facts, findings);
    return;
  }
  const any = await admin.hasSubscriptions(topic);
  if (any === 'hidden') {
    findings.add('unknown', `Cannot tell whether it has a subscription: ${NO_VIEWER}`);
  } else if (any === true) {
    findings.add(
      'ok',
      'Kept by a subscription; name it to `sluice dead-letters` with --subscription',
    );
  } else {
    findings.add(
      'failed',
      'It has no subscription, so dead letters would be lost; run `sluice setup`',
    );
  }
}
