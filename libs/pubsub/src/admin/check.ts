import { SluiceError } from '#common';
import { type Settings, spillwayOf } from '#config';
import { createClient } from '../client';
import { Admin, deadLetterSubscriptionOf, type SubscriptionFacts } from './admin';
import { deliveryNotes, lossWarnings, topicWarnings } from './features';

/** Takes what `sluice check` finds about one subject. */
export interface CheckReport {
  add(status: 'ok' | 'warning' | 'unknown' | 'failed', ...details: readonly string[]): void;
  /** Runs `check`, and reports what it throws as failed. */
  require(check: () => Promise<void>): Promise<unknown>;
}
type ReportOn = (subject: string) => CheckReport;

const NO_VIEWER = 'the account may not read it, which roles/pubsub.viewer would allow';
const MISSING = 'It does not exist; check the name and PUBSUB_PROJECT_ID, or run `sluice setup`';

export const PAUSE_NEEDS_SPILLWAY =
  'BACKFILL_LEAK_RATE=0 needs a spillway, or paused backfill blocks live readings for good';

const RIGHTS = {
  subscriptions: {
    permission: 'pubsub.subscriptions.consume',
    verb: 'pull and ack',
    role: 'roles/pubsub.subscriber',
  },
  topics: { permission: 'pubsub.topics.publish', verb: 'publish', role: 'roles/pubsub.publisher' },
} as const;

/** Tries the connection, and each topic and subscription that the settings name. */
export async function checkPubsub(settings: Settings, reportOn: ReportOn): Promise<void> {
  const client = createClient(settings);
  const report = reportOn('Pub/Sub');
  await report.require(async () => {
    const admin = await Admin.connect(client);
    const emulator = settings.PUBSUB_EMULATOR_HOST;
    report.add('ok', emulator ? `Connected to the emulator at ${emulator}` : 'Connected');
    await checkResources(admin, settings, reportOn);
  });
  await client.close();
}

async function checkResources(admin: Admin, settings: Settings, reportOn: ReportOn): Promise<void> {
  const { PUBSUB_SUBSCRIPTION: main, PUBSUB_DEAD_LETTER_TOPIC: deadLetters } = settings;
  const { topic: spillway, subscription: backfill, isDefault } = spillwayOf(settings);
  const about = (
    subject: string,
    check: (report: CheckReport) => Promise<void>,
  ): Promise<unknown> => {
    const report = reportOn(subject);
    return report.require(() => check(report));
  };
  let mainFacts: SubscriptionFacts | undefined;
  let backfillFacts: SubscriptionFacts | undefined;
  await about(`Subscription ${main}`, async (report) => {
    mainFacts = await checkSubscription(admin, main, report);
    if (mainFacts?.topic === undefined) return;
    const ifRefused = '`replay` and `dead-letters retry` may need another topic';
    await checkTopicFeatures(admin, mainFacts.topic, ifRefused, report);
  });
  let hasBackfill = !isDefault;
  await about('Spillway', async (report) => {
    // What hides every subscription has been reported with the main one.
    const lack = await lackOfSpillway(admin, settings).catch(() => null);
    hasBackfill ||= lack === undefined;
    if (!lack) return;
    if (settings.BACKFILL_LEAK_RATE === 0 && !hasBackfill) {
      report.add('failed', `${PAUSE_NEEDS_SPILLWAY}. ${lack}`);
    } else {
      report.add('warning', `There is none, so live readings wait behind a large backlog. ${lack}`);
    }
  });
  if (hasBackfill) {
    await about(`Subscription ${backfill}`, async (report) => {
      backfillFacts = await checkSubscription(admin, backfill, report);
      if (!mainFacts?.topic || mainFacts.topic !== backfillFacts?.topic || backfillFacts.filter)
        return;
      report.add(
        'warning',
        `It takes from the same topic as ${main} with no filter, so messages come twice; attach it to a spillway`,
      );
    });
  }
  const checkOwnTopic = async (
    name: string,
    ifRefused: string,
    report: CheckReport,
  ): Promise<void> => {
    await checkTopicFeatures(admin, name, ifRefused, report);
    await checkRight(admin, 'topics', name, report);
    if (admin.nameOf('topics', name) !== mainFacts?.topic) return;
    report.add('failed', `${main} takes from it, so messages would go in a circle; use another`);
  };
  if (hasBackfill && spillway !== undefined) {
    await about(`Spillway ${spillway}`, async (report) => {
      await checkOwnTopic(
        spillway,
        'backfill may be held and `dead-letters retry` may fail; use a topic with no schema',
        report,
      );
      checkDrain(admin.nameOf('topics', spillway), backfill, backfillFacts, report);
    });
  }
  if (deadLetters !== undefined) {
    await about(`Dead-letter topic ${deadLetters}`, async (report) => {
      await checkOwnTopic(
        deadLetters,
        'malformed messages cannot be kept there; use a topic with no schema',
        report,
      );
      await checkKept(admin, deadLetters, report);
    });
  }
}

/** Says why a worker would have no spillway, and what to do. It is undefined if there is one. */
async function lackOfSpillway(admin: Admin, settings: Settings): Promise<string | undefined> {
  const { topic, subscription, isDefault } = spillwayOf(settings);
  if (topic === undefined) return `Set PUBSUB_SPILLWAY_TOPIC to the topic of ${subscription}`;
  if (!isDefault) return undefined;
  const { permission, role } = RIGHTS.subscriptions;
  const granted = await admin.may('subscriptions', subscription, permission);
  if (granted === 'missing' || (await admin.subscription(subscription)) === 'missing') {
    return `Run \`sluice setup\` to make ${subscription}`;
  }
  return granted === false ? `Grant the account ${role} on ${subscription}` : undefined;
}

async function checkRight(
  admin: Admin,
  collection: keyof typeof RIGHTS,
  name: string,
  report: CheckReport,
): Promise<void> {
  const { permission, verb, role } = RIGHTS[collection];
  const granted = await admin.may(collection, name, permission);
  if (granted === 'missing') throw new SluiceError('bad-settings', MISSING);
  if (granted === 'hidden') {
    report.add('unknown', `Cannot tell whether the account may ${verb}: the server does not say`);
  } else if (granted) report.add('ok', `The account may ${verb}`);
  else report.add('failed', `The account may not ${verb}; grant it ${role} there`);
}

async function checkTopicFeatures(
  admin: Admin,
  name: string,
  ifRefused: string,
  report: CheckReport,
): Promise<void> {
  const facts = await admin.topic(name);
  if (facts === 'missing') throw new SluiceError('bad-settings', MISSING);
  if (facts === 'hidden')
    report.add('unknown', `Cannot tell whether ${name} has a schema or a transform: ${NO_VIEWER}`);
  else report.add('warning', ...topicWarnings(name, facts, ifRefused));
}

async function checkSubscription(
  admin: Admin,
  name: string,
  report: CheckReport,
): Promise<SubscriptionFacts | undefined> {
  const facts = await admin.subscription(name);
  if (facts === 'missing') throw new SluiceError('bad-settings', MISSING);
  await checkRight(admin, 'subscriptions', name, report);
  if (facts === 'hidden') {
    report.add('unknown', `Cannot tell its topic, expiry or dead-letter policy: ${NO_VIEWER}`);
    return undefined;
  }
  if (facts.topic === undefined) {
    report.add(
      'failed',
      'Its topic was deleted or detached it, so nothing arrives; delete it and run `sluice setup`',
    );
  } else {
    report.add('ok', `Takes from ${facts.topic}${facts.filter ? ` where ${facts.filter}` : ''}`);
  }
  if (facts.deliversTo !== undefined) {
    // A push address may carry a secret in its query.
    const where = facts.deliversTo.split('?')[0];
    report.add(
      'failed',
      `It delivers to ${where}, so it cannot be pulled; use a pull subscription`,
    );
  }
  report.add('ok', ...deliveryNotes(facts));
  report.add('warning', ...lossWarnings(name, facts));
  const policyTopic = facts.deadLetterPolicy?.topic;
  if (policyTopic !== undefined) {
    const kept = await admin.hasSubscriptions(policyTopic);
    if (kept === false || kept === 'missing') {
      report.add(
        'failed',
        `No subscription keeps what its dead-letter policy moves to ${policyTopic}; clear the policy, or give that topic a subscription`,
      );
    }
  }
  return facts;
}

function checkDrain(
  spillway: string,
  backfill: string,
  facts: SubscriptionFacts | undefined,
  report: CheckReport,
): void {
  if (!facts) {
    report.add(
      'unknown',
      `Cannot tell whether ${backfill} is attached to it. A worker sends a probe message to find out before it spills`,
    );
  } else if (facts.topic !== spillway) {
    report.add(
      'failed',
      `${backfill} is attached to ${facts.topic ?? 'no topic'}, so nothing can be spilled; give PUBSUB_BACKFILL_SUBSCRIPTION a new name and run \`sluice setup\``,
    );
  } else if (facts.filter) {
    report.add('warning', `${backfill} has a filter, so spilled messages that fail it are lost`);
  } else report.add('ok', `Drained by ${backfill}`);
}

/** A topic with no subscription accepts messages and keeps none. */
async function checkKept(admin: Admin, topic: string, report: CheckReport): Promise<void> {
  const name = deadLetterSubscriptionOf(topic);
  const facts = await admin.subscription(name);
  if (typeof facts !== 'string' && facts.topic === admin.nameOf('topics', topic)) {
    report.add('ok', `Kept by ${name}`);
    report.add('warning', ...lossWarnings(name, facts));
    if (facts.filter)
      report.add('warning', `${name} has a filter, so dead letters that fail it are lost`);
    return;
  }
  const any = await admin.hasSubscriptions(topic);
  if (any === 'hidden') {
    report.add(
      'unknown',
      `Cannot tell whether it has a subscription: ${NO_VIEWER}. Until then a worker writes each dead letter to a file too, where it can`,
    );
  } else if (any === true) {
    report.add(
      'ok',
      'Kept by a subscription; name it to `sluice dead-letters` with --subscription',
    );
  } else {
    report.add(
      'failed',
      'It has no subscription, so dead letters would be lost; run `sluice setup`',
    );
  }
}
