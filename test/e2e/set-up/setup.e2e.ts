import { freshName, type Rig, startInfluxd } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ proxy: false });

function freshSettings() {
  return {
    PUBSUB_SUBSCRIPTION: freshName('main'),
    PUBSUB_BACKFILL_SUBSCRIPTION: freshName('backfill'),
    PUBSUB_SPILLWAY_TOPIC: freshName('spillway'),
    PUBSUB_DEAD_LETTER_TOPIC: freshName('dead'),
    INFLUXDB_BUCKET: freshName('test'),
  };
}

async function setup(rig: Rig, args: string[], env = {}) {
  const { code, stdout, stderr } = await rig.sluice(['setup', '--json', ...args], { env });
  const steps: { kind: string; outcome: string; detail?: string }[] = stdout
    ? JSON.parse(stdout).steps
    : [];
  return { code, stderr, steps, outcomes: steps.map(({ outcome }) => outcome) };
}

describe('sluice setup', () => {
  it('creates what is missing once, and then check finds nothing wrong', async () => {
    const rig = await newRig({ pubsub: 'any' });
    const names = freshSettings();
    const env = {
      ...names,
      JOURNAL: '1m',
      INFLUXDB_ROLLUP_BUCKET: `${names.INFLUXDB_BUCKET}/forever`,
    };
    const topic = ['--topic', freshName('usage')];

    expect(await setup(rig, [...topic, '--dry-run'], env)).toMatchObject({
      code: 0,
      outcomes: Array(8).fill('would-create'),
    });
    expect(await setup(rig, topic, env)).toMatchObject({
      code: 0,
      outcomes: Array(8).fill('created'),
    });
    expect(await setup(rig, [], env)).toMatchObject({ code: 0, outcomes: Array(8).fill('exists') });

    const [kept] = await rig.pubsub.client
      .subscription(`${env.PUBSUB_DEAD_LETTER_TOPIC}-sluice`)
      .getMetadata();
    expect(kept.topic).toContain(env.PUBSUB_DEAD_LETTER_TOPIC);
    expect(Number(kept.messageRetentionDuration?.seconds)).toBe(7 * 86_400);
    const check = await rig.sluice(['check'], { env });
    expect(check.stdout).toContain('Failed: 0. Warnings: 0.');
    expect(check.code).toBe(0);
    await rig.influx.dropDatabase(env.INFLUXDB_BUCKET);
  });

  it('makes subscriptions that never expire, and the database on every shard', async () => {
    const [rig, second] = await Promise.all([newRig(), startInfluxd({ own: true })]);
    try {
      const env = {
        PUBSUB_SUBSCRIPTION: 'fresh',
        INFLUXDB_URL: undefined,
        INFLUXDB_SHARDS: `a=${rig.influx.url},b=${second.url}`,
      };
      rig.standIn.deny('getTopic', { resource: rig.feed.topic });
      const { code, stdout } = await rig.sluice(['setup', '--topic', rig.feed.topic], { env });
      expect(stdout).toMatch(
        /^skipped +topic.*created +subscription.*exists +influxdb.*created +influxdb/s,
      );
      expect(stdout).toMatch(/roles.pubsub.publisher +on topic \S+fresh-spillway$/m);
      expect(stdout).toMatch(/roles.pubsub.subscriber +on subscription \S+fresh-spillway$/m);
      expect(rig.standIn.subscription('fresh-spillway').config.topic).toMatch(/\/fresh-spillway$/);
      expect(code).toBe(0);
      const { config } = rig.standIn.subscription('fresh');
      expect([config.expirationPolicy, config.deadLetterPolicy ?? null]).toEqual([
        { ttl: null },
        null,
      ]);
      expect(await second.query('', 'SHOW DATABASES')).toContainEqual({ name: rig.database });
    } finally {
      await second.stop();
    }
  });

  it('creates nothing when the main topic is not named, is misnamed, or is also the spillway', async () => {
    const rig = await newRig();
    const env = freshSettings();
    const before = { ...rig.standIn.calls };
    expect(await setup(rig, [], env)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--topic'),
    });
    expect(await setup(rig, ['--topic', 'c'], env)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/--topic.*'c'.*3 to 255 characters/),
    });
    expect(await setup(rig, ['--topic', env.PUBSUB_SPILLWAY_TOPIC], env)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('change PUBSUB_SPILLWAY_TOPIC'),
    });
    expect(rig.standIn.calls).toMatchObject({
      createTopic: before.createTopic,
      createSubscription: before.createSubscription,
    });
  });

  it('reports a subscription on another topic and a missing role, and does the rest', async () => {
    const rig = await newRig();
    rig.standIn.deny('createTopic');
    const { code, steps } = await setup(rig, ['--topic', 'another']);
    expect(code).toBe(1);
    expect(steps).toMatchObject([
      { kind: 'topic', outcome: 'failed', detail: expect.stringContaining('roles/pubsub.editor') },
      { kind: 'subscription', outcome: 'failed', detail: expect.stringContaining(rig.feed.topic) },
      { kind: 'topic', outcome: 'failed', name: expect.stringMatching(/-spillway$/) },
      { kind: 'subscription', outcome: 'failed', name: expect.stringMatching(/-spillway$/) },
      { kind: 'influxdb', outcome: 'exists' },
    ]);
  });
});
