import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { sleep, systemClock } from '#common';
import type { Settings } from '#config';
import { deadLetterPortOf, DeadLetterSender, FileSource, TopicSource } from '#dead-letters';
import type { Delivery } from '#pipeline';
import { type Client, createClient, fullName } from '#pubsub';
import type { FaultReason } from '#readings';
import { type Env, type Feed, freshName, type Rig, runSluice, until } from '../../support';
import { useRigs } from '../../support/suite';
import { FakeClock } from '../../support/fake-clock';

const newRig = useRigs({ proxy: false });

const START_S = Date.parse('2024-07-01T00:00:00Z') / 1000;
const at = (minute: number) => START_S + 60 * minute;
const iso = (minute: number) => new Date(at(minute) * 1000).toISOString();
const usage = (deviceId: string, ...values: unknown[]) => ({
  deviceId,
  readings: values.map((value, minute) => ({ timestamp: at(minute), usage: value })),
});

interface Letter {
  body: unknown;
  reason: FaultReason;
  detail?: string;
  partlyStored?: boolean;
  attributes?: Record<string, string>;
}

const clientSettings = ({ pubsub }: Rig) => ({
  PUBSUB_PROJECT_ID: pubsub.projectId,
  PUBSUB_EMULATOR_HOST: pubsub.host,
});
const deadLetterWarnings = (settings: object) =>
  deadLetterPortOf(() => settings as Settings).waiting();
const directoryOf = (rig: Rig) => join(rig.cwd, 'dead-letters');

/** Dead-letters messages as a worker does. They were published a second apart, in this order. */
async function bury(rig: Rig, letters: Letter[], topic?: string) {
  const client = createClient(clientSettings(rig));
  const log = { debug: jest.fn(), info: jest.fn(), warn: jest.fn(), error: jest.fn() };
  const sender = new DeadLetterSender({
    client,
    topic,
    directory: directoryOf(rig),
    maxMb: 10,
    log,
    clock: systemClock,
  });
  await Promise.all(
    letters.map(
      ({ body, reason, detail = 'why', partlyStored = false, attributes = {} }, index) => {
        const data = Buffer.isBuffer(body)
          ? body
          : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
        const message = {
          id: `m${index}`,
          data,
          attributes,
          publishTimeMs: (at(60) + index) * 1000,
        };
        return sender.send(message as Delivery, [{ reason, detail }], partlyStored);
      },
    ),
  );
  await client.close();
}

async function withTopic(rig: Rig) {
  const topic = freshName('dead');
  await rig.pubsub.client.createTopic(topic);
  await rig.pubsub.client.createSubscription(topic, `${topic}-sluice`);
  return topic;
}

async function idsIn(directory: string) {
  const ids: string[] = [];
  await new FileSource(directory).read((letters) => ids.push(...letters.map((l) => l.messageId)));
  return ids;
}

async function run(rig: Rig, args: string[], env: Env = {}) {
  const { code, stdout, stderr } = await rig.sluice(['dead-letters', ...args, '--json'], { env });
  return { code, stderr, report: stdout ? JSON.parse(stdout) : undefined };
}
const retry = (rig: Rig, args: string[] = [], env?: Env) =>
  run(rig, ['retry', '--topic', rig.feed.topic, ...args], env);

/** What was sent, as `device minute=value`. */
async function sent(feed: Feed) {
  return (await feed.drain())
    .flatMap(({ data }) => {
      const { deviceId, readings } = JSON.parse(data.toString());
      return (readings as { timestamp: string; usage: number }[]).map(
        (r) => `${String(deviceId)} ${(Date.parse(r.timestamp) / 1000 - START_S) / 60}=${r.usage}`,
      );
    })
    .sort();
}

describe('a dead letter is acked only when someone has it', () => {
  const junk = (count: number) => Array.from({ length: count }, (_, index) => `junk ${index}`);

  /** A sender whose clock stands still until it is advanced. */
  async function newSender(prepare: (rig: Rig, topic: string) => unknown) {
    const rig = await newRig();
    const topic = await withTopic(rig);
    await prepare(rig, topic);
    const client = createClient(clientSettings(rig));
    const log = { debug: jest.fn(), info: jest.fn(), warn: jest.fn(), error: jest.fn() };
    const clock = new FakeClock();
    const options = { client, topic, directory: directoryOf(rig), maxMb: 1, log, clock };
    const sender = new DeadLetterSender(options);
    const message = { id: 'm', data: Buffer.from('x'), attributes: {}, publishTimeMs: 0 };
    const send = () =>
      sender.send(message as Delivery, [{ reason: 'unreadable', detail: '' }], false);
    const warnings = () => log.warn.mock.calls.map(([, text]) => text);
    clients.push(client);
    return { rig, topic, clock, sender, send, warnings };
  }
  const clients: Client[] = [];
  afterEach(() => Promise.all(clients.splice(0).map((client) => client.close())));
  const mayNotAsk = (rig: Rig) => rig.standIn.deny(['listTopicSubscriptions', 'getSubscription']);
  const forbidFiles = (rig: Rig) => writeFileSync(directoryOf(rig), '');

  it('goes to a file, with a warning, when the topic has no subscription', async () => {
    const rig = await newRig();
    rig.standIn.createTopic('dead');
    const worker = await rig.startWorker({ PUBSUB_DEAD_LETTER_TOPIC: 'dead' });
    await worker.logged(/does not count as safe.*dead has no subscription.*sluice setup/);
    const ids = await rig.publish(...junk(50));
    await rig.allAcked();
    expect((await idsIn(directoryOf(rig))).sort()).toEqual(ids.sort());
    await worker.logged(/went to a file.*has no subscription/);
  });

  it('goes to a file from the moment that the subscription is deleted', async () => {
    const rig = await newRig();
    const topic = await withTopic(rig);
    await rig.startWorker({ PUBSUB_DEAD_LETTER_TOPIC: topic });
    await rig.publish(...junk(5));
    await rig.allAcked();
    expect(rig.standIn.subscription(`${topic}-sluice`).backlog).toBe(5);
    expect(await idsIn(directoryOf(rig))).toEqual([]);

    rig.standIn.deleteSubscription(`${topic}-sluice`);
    const ids = await rig.publish(...junk(50));
    await rig.allAcked();
    expect((await idsIn(directoryOf(rig))).sort()).toEqual(ids.sort());
  });

  it('warns of a deleted subscription within a minute, with no letter to send', async () => {
    const { rig, topic, clock, sender, warnings } = await newSender(() => undefined);
    const stopping = new AbortController();
    const watching = sender.watchTopic(stopping.signal);
    await until(() => clock.pendingTimers === 1);
    expect(warnings()).toEqual([]);
    rig.standIn.deleteSubscription(`${topic}-sluice`);
    await clock.advance(60_000);
    await until(() => warnings().length > 0);
    stopping.abort();
    await watching;
    expect([warnings(), clock.pendingTimers]).toEqual([
      [expect.stringContaining('has no subscription')],
      0,
    ]);
  });

  it('goes to both when the account may not ask', async () => {
    const { rig, topic, send, warnings } = await newSender(mayNotAsk);
    await send();
    expect(await idsIn(directoryOf(rig))).toEqual(['m']);
    expect(rig.standIn.subscription(`${topic}-sluice`).backlog).toBe(1);
    expect(warnings()).toEqual([expect.stringContaining('roles/pubsub.viewer')]);
  });

  it('needs only a confirmed publish when the account may not ask and no file can be written', async () => {
    const { rig, topic, send, warnings } = await newSender(mayNotAsk);
    forbidFiles(rig);
    await send();
    expect(rig.standIn.subscription(`${topic}-sluice`).backlog).toBe(1);
    expect(warnings()).toEqual([expect.stringMatching(/topic alone.*roles\/pubsub.viewer/)]);
    rig.standIn.refusePublishes(topic);
    await expect(send()).rejects.toThrow('roles/pubsub.publisher');
  });

  it('is refused when no file can be written and the topic is known to keep nothing', async () => {
    const { rig, topic, send } = await newSender(forbidFiles);
    rig.standIn.deleteSubscription(`${topic}-sluice`);
    await expect(send()).rejects.toThrow(/has no subscription.*DEAD_LETTER_DIR/);
  });

  it('is refused at the cap with no publish, until there is room', async () => {
    const { rig, clock, send } = await newSender(mayNotAsk);
    const full = join(directoryOf(rig), 'full.ndjson');
    mkdirSync(directoryOf(rig));
    writeFileSync(full, Buffer.alloc(2 ** 20));
    await expect(send()).rejects.toThrow(/pubsub.viewer.*DEAD_LETTER_MAX_MB.*dead-letters retry/);
    rmSync(full);
    // The directory is not looked at again until a second has passed.
    await expect(send()).rejects.toThrow('DEAD_LETTER_MAX_MB');
    expect(rig.standIn.calls.publish).toBe(0);
    await clock.advance(1000);
    await send();
    expect(await idsIn(directoryOf(rig))).toEqual(['m']);
  });
});

describe('the look at whether letters wait in the topic', () => {
  const clients: Client[] = [];
  afterEach(() => Promise.all(clients.splice(0).map((client) => client.close())));
  async function withOneLetter() {
    const rig = await newRig();
    const topic = await withTopic(rig);
    await bury(rig, [{ body: 'x', reason: 'unreadable' }], topic);
    const client = createClient(clientSettings(rig));
    clients.push(client);
    const kept = rig.standIn.subscription(`${topic}-sluice`);
    const look = () => new TopicSource(client, `${topic}-sluice`).hasLetters();
    return { rig, topic, client, kept, look };
  }
  const policyTo = ({ standIn }: Rig) => {
    standIn.createTopic('given-up');
    return { deadLetterTopic: standIn.topic('given-up').name, maxDeliveryAttempts: 5 };
  };

  it('shows a worker a letter that it did not send, and leaves it for `dead-letters list`', async () => {
    const { rig, topic, kept } = await withOneLetter();
    const env = { PUBSUB_DEAD_LETTER_TOPIC: topic };
    const worker = await rig.startWorker(env);
    await until(
      async () =>
        (await worker.metric('sluice_condition_active', { condition: 'dead-letters' })) === 1,
    );
    expect(kept.counts).toMatchObject({ delivered: 1, nacked: 1, acked: 0 });
    expect((await run(rig, ['list'], env)).report.total).toBe(1);
  });

  it('is not made where a policy would move the letter away, or delay it', async () => {
    const { rig, kept, look } = await withOneLetter();
    kept.config.deadLetterPolicy = policyTo(rig);
    await expect(look()).rejects.toThrow('--clear-dead-letter-policy');
    Object.assign(kept.config, {
      deadLetterPolicy: null,
      retryPolicy: { minimumBackoff: { seconds: 10 } },
    });
    await expect(look()).rejects.toThrow('--clear-retry-policy');
    expect(kept.counts.delivered).toBe(0);
  });

  it('costs one delivery at most where the account may not read the policy', async () => {
    const { rig, kept, look } = await withOneLetter();
    kept.config.deadLetterPolicy = policyTo(rig);
    rig.standIn.deny('getSubscription');
    expect(await look()).toBe(true);
    for (let again = 0; again < 5; again++) await expect(look()).rejects.toThrow('policy');
    expect([kept.counts.delivered, kept.backlog]).toEqual([1, 1]);
  });

  it('is waited out by a reader that comes while it holds the only letter', async () => {
    const { topic, client, kept } = await withOneLetter();
    kept.emptyPulls = 0;
    const api = await client.subscriberApi();
    const subscription = fullName(client, 'subscriptions', `${topic}-sluice`);
    const [{ receivedMessages }] = await api.pull({ subscription, maxMessages: 1 });
    const ackIds = receivedMessages!.map(({ ackId }) => ackId!);
    const giveBack = () => api.modifyAckDeadline({ subscription, ackIds, ackDeadlineSeconds: 0 });
    const found: unknown[] = [];
    await Promise.all([
      new TopicSource(client, subscription).read((letters) => found.push(...letters)),
      sleep(systemClock, 150).then(giveBack),
    ]);
    expect(found).toHaveLength(1);
  });
});

describe('sluice dead-letters', () => {
  it('counts, retries and sets aside a letter once when both a file and the topic have it', async () => {
    const rig = await newRig();
    const topic = await withTopic(rig);
    const env = { PUBSUB_DEAD_LETTER_TOPIC: topic };
    const denial = rig.standIn.deny(['listTopicSubscriptions', 'getSubscription']);
    const letters: Letter[] = [
      { body: usage('a', 1), reason: 'closed-period' },
      { body: 'junk', reason: 'unreadable', detail: 'long '.repeat(500) },
    ];
    await bury(rig, letters, topic);
    denial.clear();
    const kept = rig.standIn.subscription(`${topic}-sluice`);

    expect((await run(rig, ['list'], env)).report).toMatchObject({
      total: 2,
      sources: [{ count: 2 }, { count: 2 }],
      reasons: [{ count: 1 }, { count: 1 }],
    });
    expect((await retry(rig, [], env)).report.letters).toMatchObject({ settled: 1, remaining: 1 });
    expect(await sent(rig.feed)).toEqual(['a 0=1']);
    expect([await idsIn(directoryOf(rig)), kept.backlog]).toEqual([['m1'], 1]);
    expect((await run(rig, ['set-aside'], env)).report.total).toBe(1);
    expect([await idsIn(directoryOf(rig)), kept.backlog]).toEqual([[], 0]);
    expect(await idsIn(join(directoryOf(rig), 'set-aside'))).toEqual(['m1']);
  });

  it('finds a letter although four pulls in a row come back empty', async () => {
    const rig = await newRig();
    const topic = await withTopic(rig);
    await bury(rig, [{ body: 'x', reason: 'unreadable' }], topic);
    rig.standIn.subscription(`${topic}-sluice`).emptyPulls = 4;
    const env = { PUBSUB_DEAD_LETTER_TOPIC: topic };
    const settings = { ...clientSettings(rig), ...env, DEAD_LETTER_DIR: directoryOf(rig) };
    expect(await deadLetterWarnings(settings)).toEqual([expect.stringContaining('are waiting')]);
    expect((await run(rig, ['list'], env)).report.total).toBe(1);
  });

  it('says so when it leaves out letters that are newer than its clock', async () => {
    const rig = await newRig();
    const topic = await withTopic(rig);
    rig.standIn.publish(topic, 'x', { publishTimeMs: Date.now() + 3_600_000 });
    const { stderr } = await run(rig, ['list'], { PUBSUB_DEAD_LETTER_TOPIC: topic });
    expect(stderr).toMatch(/left out; check the clock/);
  });

  it('sets aside the chosen letters of the files and the topic, whole, and so ends the warning', async () => {
    const rig = await newRig();
    const topic = await withTopic(rig);
    const env = { PUBSUB_DEAD_LETTER_TOPIC: topic };
    const body = Buffer.from([0xff, 0, 10]);
    await bury(rig, [{ body, reason: 'unreadable', attributes: { deviceId: 'a' } }], topic);
    await bury(rig, [
      { body: 'x', reason: 'bad-value' },
      { body: 'y', reason: 'unreadable' },
    ]);
    const aside = join(directoryOf(rig), 'set-aside');
    const setAside = (...args: string[]) => run(rig, ['set-aside', ...args], env);

    expect((await setAside('--dry-run')).report).toMatchObject({ dryRun: true, total: 3 });
    expect(await idsIn(aside)).toEqual([]);
    expect(await setAside('--reason', 'unreadable')).toMatchObject({
      code: 0,
      report: { total: 2, sources: [{ count: 1 }, { count: 1 }] },
    });
    expect(await idsIn(directoryOf(rig))).toEqual(['m0']);
    expect((await setAside()).report.total).toBe(1);

    const kept: unknown[] = [];
    await new FileSource(aside).read((letters) => kept.push(...letters));
    expect(kept).toMatchObject([
      { data: Buffer.from('y') },
      { data: body, attributes: { deviceId: 'a' }, reasons: ['unreadable'], detail: 'why' },
      { data: Buffer.from('x') },
    ]);
    const settings = { ...clientSettings(rig), ...env, DEAD_LETTER_DIR: directoryOf(rig) };
    expect(await deadLetterWarnings(settings)).toEqual([]);
  });

  it('leaves a letter where it is when it cannot be set aside', async () => {
    const rig = await newRig();
    await bury(rig, [{ body: 'x', reason: 'unreadable' }]);
    writeFileSync(join(directoryOf(rig), 'set-aside'), '');
    expect((await run(rig, ['set-aside'])).code).toBe(1);
    expect(await idsIn(directoryOf(rig))).toEqual(['m0']);
  });

  it('says which directory it looked in, and that it does not exist', async () => {
    const { stdout, cwd } = await runSluice(['dead-letters', 'list']);
    expect(stdout).toContain(`${join(cwd, 'dead-letters')}: 0\n  That directory does not exist`);
  });

  it("lists files by reason with no other setting, and shows a sender's text harmlessly", async () => {
    const rig = await newRig();
    await bury(rig, [
      { body: 'x', reason: 'unreadable', detail: 'got \u001b[2J' },
      { body: 'y', reason: 'bad-value', partlyStored: true },
      { body: 'z', reason: 'bad-value' },
    ]);
    const { code, stdout } = await runSluice(['dead-letters', 'list'], { cwd: rig.cwd });
    expect(stdout).toMatch(
      /dead-letters: 3\n\nbad-value: 2 \(1 partly stored\).*unreadable: 1.*m0: got/s,
    );
    expect([code, stdout.includes('\u001b')]).toEqual([0, false]);
  });

  it('without a journal, sends only what is missing, and loses nothing of the rest', async () => {
    const rig = await newRig({ env: { JOURNAL: 'off' } });
    await rig.influx.write(rig.database, [
      `usage_1m,device_id=corrected usage=1 ${at(0)}`,
      `usage_1m,device_id=corrected usage=6 ${at(1)}`,
      `usage_1m,device_id=unrolled usage=1 ${at(0)}`,
      `usage_1m,device_id=unrolled usage=9 ${at(1)}`,
    ]);
    await bury(rig, [
      { body: usage('corrected', 1, 2, 0), reason: 'point-refused', partlyStored: true },
      { body: usage('half', 4, 'oops'), reason: 'bad-value' },
      { body: 'not json', reason: 'unreadable' },
      { body: usage('unrolled', 1, 2), reason: 'rollup-refused', partlyStored: true },
      { body: usage('twice', 1), reason: 'closed-period' },
      { body: usage('twice', 7), reason: 'closed-period' },
    ]);
    const expected = {
      letters: { settled: 4, setAside: 3, remaining: 2 },
      values: { sent: 3, alreadyStored: 2, withheld: 3 },
      withheld: [
        {
          messageId: 'm0',
          series: 'device_id=corrected',
          time: iso(1),
          field: 'usage',
          value: 2,
          stored: 6,
        },
        { messageId: 'm3', value: 2, stored: 9 },
        { messageId: 'm4', value: 1, stored: null },
      ],
    };
    expect((await run(rig, ['retry', '--dry-run'])).report).toMatchObject(expected);
    expect([await sent(rig.feed), (await idsIn(directoryOf(rig))).length]).toEqual([[], 6]);

    expect(await retry(rig)).toMatchObject({ code: 1, report: expected });
    expect(await sent(rig.feed)).toEqual([
      'corrected 2=0',
      'half 0=4',
      'twice 0=7',
      'unrolled 0=1',
      'unrolled 1=9',
    ]);
    expect(await idsIn(directoryOf(rig))).toEqual(['m1', 'm2']);
    expect(await idsIn(join(directoryOf(rig), 'set-aside'))).toEqual(['m0', 'm3', 'm4']);

    const env = { DEAD_LETTER_DIR: 'dead-letters/set-aside' };
    expect((await retry(rig, ['--overwrite', '--reason', 'point-refused'], env)).code).toBe(0);
    expect(await sent(rig.feed)).toEqual(['corrected 1=2', 'corrected 2=0']);
  });

  it('lists and retries from the topic, to the spillway, under the current settings', async () => {
    const rig = await newRig();
    const [topic, spillway] = [await withTopic(rig), await rig.pubsub.createFeed()];
    const settings = {
      ...clientSettings(rig),
      DEAD_LETTER_DIR: directoryOf(rig),
      PUBSUB_DEAD_LETTER_TOPIC: topic,
    };
    expect(await deadLetterWarnings(settings)).toEqual([]);
    const local = { timestamp: '2024-07-01 09:00', usage: 5, tags: { site: 'a b,c' } };
    const attributes = { 'content-encoding': 'gzip', deviceId: '계량기', region: 'east' };
    const junk = Array<Letter>(250).fill({ body: 'junk', reason: 'unreadable' });
    await bury(
      rig,
      [...junk, { body: gzipSync(JSON.stringify(local)), reason: 'bad-timestamp', attributes }],
      topic,
    );
    expect(await deadLetterWarnings(settings)).toEqual([
      expect.stringContaining(`are waiting in ${topic}`),
    ]);
    const port = deadLetterPortOf(() => settings as Settings);
    expect(await Promise.all([port.of('계량기'), port.of('계량기')])).toMatchObject(
      Array(2).fill([{ reasons: ['bad-timestamp'] }]),
    );

    const env = {
      PUBSUB_DEAD_LETTER_TOPIC: topic,
      PUBSUB_SPILLWAY_TOPIC: spillway.topic,
      TIME_ZONE: 'Asia/Seoul',
    };
    expect((await run(rig, ['list'], env)).report.reasons).toMatchObject([
      { reason: 'unreadable', count: 250 },
      { reason: 'bad-timestamp', count: 1 },
    ]);
    expect((await run(rig, ['retry', '--reason', 'bad-timestamp'], env)).code).toBe(0);
    const [message, ...more] = await spillway.drain();
    expect([JSON.parse(message.data.toString()), message.attributes, more]).toEqual([
      { deviceId: '계량기', tags: { site: 'a b,c' }, readings: [{ timestamp: iso(0), usage: 5 }] },
      {
        deviceId: '계량기',
        region: 'east',
        'sluice-format': 'json',
        'sluice-publish-time': new Date((at(60) + 250) * 1000).toISOString(),
      },
      [],
    ]);
    expect((await run(rig, ['list', '--subscription', `${topic}-sluice`])).report.total).toBe(250);
  });

  it('gives a letter its place in the journal by its first publish time, unless it overwrites', async () => {
    const rig = await newRig({ env: { ROLLUP_FLUSH_INTERVAL_MS: 20 } });
    await rig.influx.write(rig.database, `usage_1m,device_id=unjournalled usage=3 ${at(0)}`);
    await rig.startWorker();
    const { standIn, feed } = rig;
    standIn.publish(feed.topic, usage('earlier', 1), { publishTimeMs: at(30) * 1000 });
    standIn.publish(feed.topic, usage('later', 2), { publishTimeMs: at(90) * 1000 });
    await rig.allAcked();
    const minutesAfterRetry = async (deviceIds: string[], ...args: string[]) => {
      await bury(
        rig,
        deviceIds.map((id) => ({ body: usage(id, 9), reason: 'closed-period' })),
      );
      const { report } = await retry(rig, args);
      await rig.allAcked();
      return [(await rig.points('usage_1m')).map((row) => row.usage), report.values];
    };
    expect(await minutesAfterRetry(['earlier', 'later', 'unjournalled'])).toEqual([
      [9, 2, 3],
      { sent: 2, alreadyStored: 0, withheld: 1 },
    ]);
    expect(await minutesAfterRetry(['later', 'unjournalled'], '--overwrite')).toEqual([
      [9, 9, 9],
      { sent: 2, alreadyStored: 0, withheld: 0 },
    ]);
  });

  it('keeps every letter when there is nowhere safe to send it, or sending fails', async () => {
    const rig = await newRig();
    const topic = await withTopic(rig);
    const letter: Letter = { body: usage('a', 1), reason: 'closed-period' };
    await bury(rig, [letter]);
    await bury(rig, [letter], topic);
    const env = { PUBSUB_DEAD_LETTER_TOPIC: topic };
    rig.standIn.createTopic('unheard');
    expect(await run(rig, ['retry'], env)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--topic'),
    });
    expect(await run(rig, ['retry', '--topic', 'unheard'], env)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('has no subscription'),
    });
    rig.standIn.refusePublishes(rig.feed.topic);
    expect(await retry(rig, [], env)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('roles/pubsub.publisher'),
    });
    expect(await idsIn(directoryOf(rig))).toEqual(['m0']);
    expect(rig.standIn.subscription(`${topic}-sluice`)).toMatchObject({
      backlog: 1,
      outstanding: 0,
    });
  });

  it('sends nothing under settings that would make a stored correction look missing', async () => {
    const rig = await newRig({ proxy: true });
    await rig.influx.write(rig.database, `usage_1m,device_id=a usage=6 ${at(0)}`);
    await bury(rig, [{ body: usage('a', 1), reason: 'point-refused' }]);
    const { url } = rig.influx;
    const sharded = { INFLUXDB_URL: '', INFLUXDB_SHARDS: `one=${url},two=${rig.proxy.url}` };
    for (const [env, advice] of [
      [{ DEVICE_TAG: 'meter' }, 'DEVICE_TAG=device_id'],
      [sharded, 'sluice reshard'],
    ] as const) {
      const refused = { code: 1, stderr: expect.stringContaining(advice) };
      expect(await retry(rig, [], env)).toMatchObject(refused);
    }
    expect([await sent(rig.feed), await idsIn(directoryOf(rig))]).toEqual([[], ['m0']]);
  });

  it('gets readings and rollups stored, beside a running worker, once the cause is mended', async () => {
    const rig = await newRig({ env: { ROLLUP_FLUSH_INTERVAL_MS: 50 } });
    await rig.influx.write(rig.database, `usage_1m,device_id=unrolled usage=3 ${at(0)}`);
    await bury(rig, [{ body: usage('unrolled', 3), reason: 'rollup-refused', partlyStored: true }]);
    await rig.startWorker();
    await rig.publish({ deviceId: 'local', timestamp: '2024-07-01 09:01', usage: 2 });
    await rig.allAcked();

    expect((await retry(rig, [], { TIME_ZONE: 'Asia/Seoul' })).code).toBe(0);
    await rig.allAcked();
    expect(await rig.points('usage_5m')).toMatchObject([
      { device_id: 'local', time: at(0), usage: 2, samples: 1 },
      { device_id: 'unrolled', time: at(0), usage: 3, samples: 1 },
    ]);
    await rig.publish('not json');
    await until(async () => (await idsIn(directoryOf(rig))).length === 1);
  });
});
