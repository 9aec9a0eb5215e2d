import { SluiceError } from '#common';
import { type Settings, spillwayOf } from '#config';
import {
  Admin,
  createClient,
  deadLetterSubscriptionOf,
  drainProblem,
  PAUSE_NEEDS_SPILLWAY,
  type SubscriptionSettings,
  takesFrom,
  topicOf,
} from '#pubsub';
import { deliveryNotes, destinationOf, lossWarnings, topicWarnings } from './pubsub-features';
import type { Report } from './report';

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

/** What follows for each topic if it has a schema that refuses what Sluice publishes there. */
const IF_REFUSED = {
  main: '`replay` and `dead-letters retry` may need another topic',
  spillway: 'backfill may be held and `dead-letters retry` may fail; use a topic with no schema',
  deadLetters: 'malformed messages cannot be kept there; use a topic with no schema',
};

/** Tries the connection, and each topic and subscription that the settings name. */
export async function checkPubsub(settings: Settings, report: Report): Promise<void> {
  const client = createClient(settings);
  try {
    const admin = await Admin.connect(client);
    const emulator = settings.PUBSUB_EMULATOR_HOST;
    report.add('ok', emulator ? `Connected to the emulator at ${emulator}` : 'Connected');
    await checkResources(admin, settings, report);
  } finally {
    await client.close();
  }
}

async function checkResources(admin: Admin, settings: Settings, pubsub: Report): Promise<void> {
  const { PUBSUB_SUBSCRIPTION: mainName, PUBSUB_DEAD_LETTER_TOPIC: deadLetters } = settings;
  const { topic: spillway, subscription: backfillName } = spillwayOf(settings);

  const main = await pubsub.about(`Subscription ${mainName}`, async (report) => {
    const found = await checkSubscription(admin, mainName, report);
    const topic = found && topicOf(found);
    if (topic) await checkTopic(admin, topic, IF_REFUSED.main, report);
    return found;
  });
  const mainTopic = main && topicOf(main);

  async function checkOwnTopic(name: string, ifRefused: string, report: Report): Promise<void> {
    await checkTopic(admin, name, ifRefused, report);
    await checkRight(admin, 'topics', name, report);
    if (admin.nameOf('topics', name) !== mainTopic) return;
    report.add(
      'failed',
      `${mainName} takes from it, so messages would go in a circle; use another`,
    );
  }

  if (await pubsub.about('Spillway', (report) => findBackfill(admin, settings, report))) {
    const backfill = await pubsub.about(`Subscription ${backfillName}`, async (report) => {
      const found = await checkSubscription(admin, backfillName, report);
      if (found && mainTopic && topicOf(found) === mainTopic && !found.filter) {
        report.add(
          'warning',
          `It takes from the same topic as ${mainName} with no filter, so messages come twice; attach it to a spillway`,
        );
      }
      return found;
    });
    if (spillway !== undefined) {
      await pubsub.about(`Spillway ${spillway}`, async (report) => {
        await checkOwnTopic(spillway, IF_REFUSED.spillway, report);
        if (backfill) {
          const problem = drainProblem(backfill, admin.nameOf('topics', spillway));
          report.add(problem ? 'failed' : 'ok', problem ?? `Drained by ${backfillName}`);
        } else {
          report.add(
            'unknown',
            `Cannot tell whether ${backfillName} is attached to it. A worker sends a probe message to find out before it spills`,
          );
        }
      });
    }
  }
  if (deadLetters !== undefined) {
    await pubsub.about(`Dead-letter topic ${deadLetters}`, async (report) => {
      await checkOwnTopic(deadLetters, IF_REFUSED.deadLetters, report);
      await checkKept(admin, deadLetters, report);
    });
  }
}

/** Tells whether a worker would pull a backfill subscription, and reports if it has no spillway. */
async function findBackfill(admin: Admin, settings: Settings, report: Report): Promise<boolean> {
  const none = 'There is none, so live readings wait behind a large backlog';
  const { topic, subscription, isDefault } = spillwayOf(settings);
  if (topic === undefined) {
    report.add('warning', `${none}. Set PUBSUB_SPILLWAY_TOPIC to the topic of ${subscription}`);
  }
  if (!isDefault) return true;

  const { permission, role } = RIGHTS.subscriptions;
  const answers = await Promise.all([
    admin.may('subscriptions', subscription, permission),
    admin.subscription(subscription),
  ]).catch(() => undefined);
  // What hides every subscription has been reported with the main one.
  if (!answers) return false;
  const isMissing = answers.includes('missing');
  if (!isMissing && answers[0] !== false) return true;
  const remedy = isMissing
    ? `Run \`sluice setup\` to make ${subscription}`
    : `Grant the account ${role} on ${subscription}`;
  if (settings.BACKFILL_LEAK_RATE === 0) report.add('failed', `${PAUSE_NEEDS_SPILLWAY}. ${remedy}`);
  else report.add('warning', `${none}. ${remedy}`);
  return false;
}

async function checkRight(
  admin: Admin,
  collection: keyof typeof RIGHTS,
  name: string,
  report: Report,
): Promise<void> {
  const { permission, verb, role } = RIGHTS[collection];
  const granted = await admin.may(collection, name, permission);
  if (granted === 'missing') throw new SluiceError('bad-settings', MISSING);
  if (granted === 'hidden') {
    report.add('unknown', `Cannot tell whether the account may ${verb}: the server does not say`);
  } else if (granted) report.add('ok', `The account may ${verb}`);
  else report.add('failed', `The account may not ${verb}; grant it ${role} there`);
}

async function checkTopic(
  admin: Admin,
  name: string,
  ifRefused: string,
  report: Report,
): Promise<void> {
  const found = await admin.topic(name);
  if (found === 'missing') throw new SluiceError('bad-settings', MISSING);
  if (found === 'hidden') {
    report.add('unknown', `Cannot tell whether ${name} has a schema or a transform: ${NO_VIEWER}`);
  } else report.add('warning', ...topicWarnings(name, found, ifRefused));
}

/** Checks a subscription that a worker pulls, and gives its settings if the account may read them. */
async function checkSubscription(
  admin: Admin,
  name: string,
  report: Report,
): Promise<SubscriptionSettings | undefined> {
  const found = await admin.subscription(name);
  if (found === 'missing') throw new SluiceError('bad-settings', MISSING);
  await checkRight(admin, 'subscriptions', name, report);
  if (found === 'hidden') {
    report.add('unknown', `Cannot tell its topic, expiry or dead-letter policy: ${NO_VIEWER}`);
    return undefined;
  }
  const fail = (detail: string): void => report.add('failed', detail);
  const topic = topicOf(found);
  if (topic) report.add('ok', `Takes from ${topic}${found.filter ? ` where ${found.filter}` : ''}`);
  else {
    fail(
      'Its topic was deleted or detached it, so nothing arrives; delete it and run `sluice setup`',
    );
  }
  const target = destinationOf(found);
  if (target) fail(`It delivers to ${target}, so it cannot be pulled; use a pull subscription`);
  report.add('ok', ...deliveryNotes(found));
  report.add('warning', ...lossWarnings(name, found, admin.client.isEmulator));
  const movedTo = found.deadLetterPolicy?.deadLetterTopic;
  if (movedTo && [false, 'missing'].includes(await admin.hasSubscriptions(movedTo))) {
    fail(
      `No subscription keeps what its dead-letter policy moves to ${movedTo}; clear the policy, or give that topic a subscription`,
    );
  }
  return found;
}

/** Checks that a subscription keeps the dead letters, without which the topic discards them. */
async function checkKept(admin: Admin, topic: string, report: Report): Promise<void> {
  const name = deadLetterSubscriptionOf(topic);
  const own = await admin.subscription(name);
  if (typeof own !== 'string' && takesFrom(own, admin.nameOf('topics', topic))) {
    report.add('ok', `Kept by ${name}`);
    report.add('warning', ...lossWarnings(name, own, admin.client.isEmulator));
    if (own.filter) {
      report.add('warning', `${name} has a filter, so dead letters that fail it are lost`);
    }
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
