import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  type Env,
  freePort,
  influxHas,
  type Rig,
  ROOT,
  runSluice,
  startRedis,
} from '../../support';
import { defaultSpillway } from '../../support/meters';
import { describeIfInfluxHas, useRigs } from '../../support/suite';

const rigWithoutSpillway = useRigs({ proxy: false, subscription: { expirationPolicy: {} } });

async function newRig(options?: Parameters<typeof rigWithoutSpillway>[0]) {
  const rig = await rigWithoutSpillway(options);
  await defaultSpillway(rig);
  return rig;
}

async function check(rig: Rig, env: Env = {}) {
  const { code, stdout } = await rig.sluice(['check', '--json'], { env });
  const findings: Record<string, string>[] = JSON.parse(stdout).findings;
  const said = (wanted: string) =>
    findings
      .filter(({ status }) => status === wanted)
      .map(({ subject, detail }) => `${subject}: ${detail}`);
  return {
    code,
    stdout,
    ok: said('ok'),
    failed: said('failed'),
    warnings: said('warning'),
    unknown: said('unknown'),
  };
}
const matching = (...patterns: RegExp[]) =>
  patterns.map((pattern) => expect.stringMatching(pattern));

describe('sluice check before a take-over', () => {
  const START = Date.UTC(2026, 6, 1, 10) / 1000;
  /** Half an hour of minutes and its rollups, each stamped this many seconds after its start. */
  function stored(minuteStamp: number, rollupStamp: number, usageOf: (minute: number) => number) {
    const minutes = [...Array(30).keys()];
    const sumFrom = (first: number) =>
      minutes.slice(first, first + 5).reduce((sum, n) => sum + usageOf(n), 0);
    return [
      ...minutes.map(
        (n) => `usage_1m,device_id=m usage=${usageOf(n)} ${START + 60 * n + minuteStamp}`,
      ),
      ...minutes
        .filter((n) => n % 5 === 0)
        .map((n) => `usage_5m,device_id=m usage=${sumFrom(n)} ${START + 60 * n + rollupStamp}`),
    ];
  }
  it('warns of a stored tag until TAG_KEYS lists it', async () => {
    const rig = await newRig();
    await rig.influx.write(rig.database, `usage_1m,device_id=m,host=h,site=s usage=1 ${START}`);
    const said = async (TAG_KEYS?: string) =>
      (await rig.sluice(['check'], { env: { TAG_KEYS } })).stdout;
    expect(await said()).toMatch(
      /warning .* does not list: host, site\. .* Set TAG_KEYS=host,site,/,
    );
    expect(await said('site')).toContain('does not list: host. ');
    expect(await said('site,host')).not.toContain('does not list');
  });

  const AT_THE_END =
    /usage_5m .* window's end.*1m=usage_1m,5m=usage_5m_new, and run `sluice migrate`/;

  it.each([
    [
      'minutes at :07',
      stored(7, 0, (n) => n),
      [/usage_1m .*T10:00:07.*1m=usage_1m_new.*sluice replay/],
    ],
    ['rollups at their end', stored(0, 300, (n) => n), [AT_THE_END]],
    ['rollups of a steady meter at their end', stored(0, 300, () => 1), [AT_THE_END]],
    ['points stamped as its own', stored(0, 0, () => 1), []],
  ])('judges %s, and its remedy passes', async (_, lines, failures) => {
    const rig = await newRig();
    await rig.influx.write(rig.database, lines);
    const { code, failed } = await check(rig);
    expect([code, failed]).toEqual([failures.length, matching(...failures)]);
    const MEASUREMENT_NAMES = /MEASUREMENT_NAMES=(\S+),/.exec(failed.join())?.[1];
    if (MEASUREMENT_NAMES) expect((await check(rig, { MEASUREMENT_NAMES })).failed).toEqual([]);
  });
});

describe('sluice check', () => {
  it('shows each setting with its origin and no secret, and touches no message or point', async () => {
    const [rig, redis] = await Promise.all([
      newRig(),
      startRedis({ args: ['--requirepass', 'hunter2'] }),
    ]);
    try {
      await rig.publish('waiting');
      const { publish } = rig.standIn.calls;
      writeFileSync(join(rig.cwd, '.env'), 'TIME_ZONE=Asia/Seoul\n');
      const env = { REDIS_URL: redis.url.replace('//', '//:hunter2@') };
      const { code, stdout, stderr } = await rig.sluice(['check'], { env });
      expect(stdout).toMatch(/^TIME_ZONE=Asia\/Seoul +\.env$/m);
      expect(stdout).toMatch(/^REDIS_URL=\*+ +environment$/m);
      expect(stdout).toMatch(/^ROLLUP_INTERVALS=5m +default$/m);
      expect(stdout).toMatch(/^Redis\n +ok/m);
      expect(stdout).toContain('Failed: 0. Warnings: 0. Could not be told: 0.');
      expect(stdout + stderr).not.toContain('hunter2');
      expect([code, rig.subscription.counts.delivered, rig.standIn.calls.publish]).toEqual([
        0,
        0,
        publish,
      ]);
      expect(await rig.query('SHOW MEASUREMENTS')).toEqual([]);
    } finally {
      await redis.stop();
    }
  });

  it('warns of a field that is not stored, and says when REDIS_URL is not Redis', async () => {
    const rig = await newRig();
    await rig.influx.write(rig.database, 'usage_1m,device_id=a wh=12i,note="x" 1709632800');
    const { ok, warnings, failed } = await check(rig, {
      REDIS_URL: rig.influx.url.replace('http', 'redis'),
    });
    expect(warnings).toEqual(matching(/no field usage .*note, wh.*USAGE_FIELDS=wh:sum:int, with/));
    expect(ok.join()).not.toContain('fit what is stored');
    expect(failed).toEqual(
      matching(/^Redis.*is not Redis; check the host and port of REDIS_URL\. Until/),
    );
  });

  it('warns while there is no spillway that the worker could use, and says what to do', async () => {
    const rig = await rigWithoutSpillway();
    const lacking = (remedy: string) => ({
      code: 0,
      warnings: matching(new RegExp(`^Spillway: There is none.*${remedy}`)),
    });
    expect(await check(rig)).toMatchObject(lacking('Run `sluice setup`'));
    rig.standIn.deny('streamingPull', { resource: await defaultSpillway(rig) });
    expect(await check(rig)).toMatchObject(lacking('Grant the account roles/pubsub.subscriber'));
  });

  it('fails on a filter on the backfill subscription, which stops a worker from spilling', async () => {
    const rig = await rigWithoutSpillway();
    rig.standIn.subscription(await defaultSpillway(rig)).config.filter = 'attributes:site';
    expect(await check(rig)).toMatchObject({
      code: 1,
      failed: matching(/^Spillway.*has a filter/),
    });
  });

  it('lists all bad settings at once', async () => {
    const { code, stdout } = await runSluice(['check'], { env: { ROLLUP_INTERVALS: '7x' } });
    for (const name of ['PUBSUB_SUBSCRIPTION', 'INFLUXDB_BUCKET', 'ROLLUP_INTERVALS']) {
      expect(stdout).toMatch(new RegExp(`failed +${name}`));
    }
    expect(code).toBe(1);
  });

  it('ends, naming each, when nothing can be reached or used', async () => {
    const rig = await newRig();
    const closed = `127.0.0.1:${await freePort()}`;
    writeFileSync(join(rig.cwd, 'broken.jsonata'), '{"deviceId": ');
    const { code, failed } = await check(rig, {
      PUBSUB_EMULATOR_HOST: closed,
      INFLUXDB_URL: undefined,
      INFLUXDB_SHARDS: `a=${rig.influx.url},b=http://${closed}`,
      REDIS_URL: `redis://${closed}`,
      MESSAGE_MAPPING_FILE: 'broken.jsonata',
      DEAD_LETTER_DIR: 'broken.jsonata/letters',
    });
    expect(failed).toEqual(
      matching(
        /^Mapping/,
        /^Dead-letter files.*DEAD_LETTER_DIR/,
        /^Pub\/Sub.*PUBSUB_EMULATOR_HOST/,
        /^InfluxDB b/,
        /^Redis/,
      ),
    );
    expect(code).toBe(1);
  });

  it('finds what would lose messages in Pub/Sub', async () => {
    const rig = await newRig();
    const { standIn, feed } = rig;
    for (const topic of ['spillway', 'dead', 'elsewhere']) standIn.createTopic(topic);
    standIn.createSubscription('elsewhere', 'backfill', {
      expirationPolicy: { ttl: { seconds: 31 * 86_400 } },
      deadLetterPolicy: {
        deadLetterTopic: 'projects/sluice-test/topics/dead',
        maxDeliveryAttempts: 5,
      },
    });
    standIn.deny('streamingPull', { resource: feed.subscription });
    standIn.refusePublishes('dead');
    const { failed, warnings } = await check(rig, {
      PUBSUB_BACKFILL_SUBSCRIPTION: 'backfill',
      PUBSUB_SPILLWAY_TOPIC: 'spillway',
      PUBSUB_DEAD_LETTER_TOPIC: 'dead',
      INFLUXDB_BUCKET: 'absent',
    });
    expect(failed).toEqual(
      matching(
        /roles\/pubsub.subscriber/,
        /^Subscription backfill: No subscription keeps what its dead-letter policy moves/,
        /^Spillway.*attached to .*elsewhere/,
        /^Dead-letter topic.*roles\/pubsub.publisher/,
        /has no subscription/,
        /^InfluxDB.*absent/,
      ),
    );
    expect(warnings).toEqual(
      matching(
        /after 31 days.*--expiration-period=never/,
        /after 5 deliveries.*5 restarts.*--clear-dead-letter-policy/,
      ),
    );
  });

  it.each([
    ['missing-scope', /lack the Pub\/Sub access scope.*--scopes=cloud-platform/],
    ['api-disabled', /API is disabled.*gcloud services enable pubsub.googleapis.com/],
  ] as const)('fails with the remedy for %s, which the worker gives too', async (cause, remedy) => {
    const rig = await newRig();
    rig.standIn.createTopic('dead');
    rig.standIn.lockOut(cause);
    const env = { PUBSUB_DEAD_LETTER_TOPIC: 'dead' };
    const [{ code, failed, stdout }, worker] = await Promise.all([
      check(rig, env),
      rig.spawnWorker(),
    ]);
    expect([code, failed]).toEqual([1, matching(remedy, remedy)]);
    expect(stdout).not.toContain('roles/pubsub');
    await worker.logged(remedy);
  });

  it('reports the features that change what a worker receives or may publish', async () => {
    const rig = await newRig();
    const { standIn, feed } = rig;
    const transform = { javascriptUdf: { functionName: 'f', code: 'function f(m) { return m; }' } };
    const schema = 'projects/sluice-test/schemas/usage';
    Object.assign(rig.subscription.config, {
      enableMessageOrdering: true,
      enableExactlyOnceDelivery: true,
      messageTransforms: [transform],
    });
    standIn.topic(feed.topic).schemaSettings = { schema, encoding: 'BINARY' };
    standIn.createTopic('spillway', { messageTransforms: [transform] });
    standIn.createSubscription('spillway', 'backfill', {
      expirationPolicy: {},
      bigtableConfig: { table: 'usage-table' },
      messageTransforms: [{ ...transform, disabled: true }],
    });
    standIn.createTopic('dead', { schemaSettings: { schema, encoding: 'JSON' } });
    standIn.createSubscription('dead', 'dead-sluice', {
      expirationPolicy: {},
      filter: 'attributes:site',
    });
    const { ok, warnings, failed } = await check(rig, {
      JOURNAL: '1m',
      PUBSUB_BACKFILL_SUBSCRIPTION: 'backfill',
      PUBSUB_SPILLWAY_TOPIC: 'spillway',
      PUBSUB_DEAD_LETTER_TOPIC: 'dead',
    });
    expect(ok).toEqual(expect.arrayContaining(matching(/delivers in order/, /exactly once/)));
    expect(failed).toEqual(matching(/^Subscription backfill: It delivers to usage-table/));
    expect(warnings).toEqual(
      matching(
        /^Subscription.*has a message transform/,
        /^Subscription.*schemas\/usage.*`replay`/,
        /^Subscription.*binary encoding/,
        /^Spillway.*has a message transform/,
        /^Dead-letter topic.*schemas\/usage.*malformed messages/,
        /^Dead-letter topic.*has a filter/,
      ),
    );
  });

  it('passes an account with the least rights, and says what it cannot tell', async () => {
    const rig = await newRig();
    const backfill = await rig.pubsub.createFeed();
    rig.standIn.createTopic('dead');
    rig.standIn.deny(['getSubscription', 'getTopic', 'listTopicSubscriptions']);
    const { code, unknown } = await check(rig, {
      PUBSUB_BACKFILL_SUBSCRIPTION: backfill.subscription,
      PUBSUB_SPILLWAY_TOPIC: backfill.topic,
      PUBSUB_DEAD_LETTER_TOPIC: 'dead',
    });
    expect(unknown).toEqual(
      matching(
        /its topic, expiry/,
        /its topic, expiry/,
        /^Spillway.*schema/,
        /is attached to it/,
        /^Dead-letter.*schema/,
        /has a subscription.*to a file too/,
      ),
    );
    expect(code).toBe(0);
  });

  it('compares the settings with what is stored, and warns of what would spoil rollups', async () => {
    const rig = await newRig();
    const rollups = await rig.influx.createDatabase({ retention: '1d' });
    await rig.influx.write(rig.database, 'usage_1m,meter=a usage=1i 1782864000');
    if (influxHas('continuous queries')) {
      await rig.influx.query(
        rollups,
        `CREATE CONTINUOUS QUERY old ON ${rollups} BEGIN SELECT sum(usage) INTO usage_5m FROM usage_1m GROUP BY time(5m) END`,
      );
    }
    const { failed, warnings } = await check(rig, {
      INFLUXDB_ROLLUP_BUCKET: rollups,
      MAX_READING_AGE: '2d',
    });
    expect(failed).toEqual(matching(/DEVICE_TAG=meter/, /USAGE_FIELDS=usage:sum:int/));
    expect(warnings).toEqual(
      matching(
        /MAX_READING_AGE discards/,
        /keeps rollups for 1d/,
        ...(influxHas('continuous queries') ? [/DROP CONTINUOUS QUERY "old"/] : []),
      ),
    );
  });
});

describeIfInfluxHas('write limits', 'sluice check', () => {
  it('warns as the devices near the cap, and finds that they were stored without shards', async () => {
    const rig = await newRig({ influx: { own: true } });
    const lines = Array.from(
      { length: 80_000 },
      (_, id) => `usage_1m,device_id=m${id} usage=1 1782864000`,
    );
    await rig.influx.write(rig.database, lines);
    const { failed, warnings } = await check(rig, {
      INFLUXDB_URL: undefined,
      INFLUXDB_SHARDS: `a=${rig.influx.url},b=http://127.0.0.1:${await freePort()}`,
    });
    expect(warnings).toEqual(matching(/^InfluxDB a: 80000 devices.*max-values-per-tag/));
    expect(failed).toEqual(matching(/^InfluxDB a.*sluice reshard/, /^InfluxDB b/));
  });
});

it("prints the package's version, with no settings", async () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  expect(await runSluice(['--version'])).toMatchObject({ code: 0, stdout: `${version}\n` });
});
