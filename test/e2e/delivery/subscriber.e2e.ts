import { type Clock, systemClock } from '#common';
import { DeadLetterSender, FileSource } from '#dead-letters';
import type { Delivery, FlowControl } from '#pipeline';
import {
  Admin,
  type Client,
  createClient,
  isProbe,
  type ProbeRecord,
  Publisher,
  Subscriber,
  TopicSpillway,
} from '#pubsub';
import type { CreateSubscriptionOptions } from '@google-cloud/pubsub';
import {
  type Feed,
  GrpcStatus,
  type LeaseOptions,
  type PubSubServer,
  startPubSub,
  startStandIn,
  tempDir,
  until,
} from '../../support';
import { startRelay } from '../monitoring/relay';

const ROOMY: FlowControl = { maxMessages: 1000, maxBytes: 1e8, maxLeaseSeconds: 600 };
const FAULT = { reason: 'unreadable', detail: 'not JSON' } as const;

/** Time passes five times as fast. */
const quickClock: Clock = {
  ...systemClock,
  monotonicMs: () => systemClock.monotonicMs() * 5,
  after: (delayMs, run) => systemClock.after(delayMs / 5, run),
};
const SHORT_SILENCE = { silenceLimitMs: 1000 };

const cleanups: (() => Promise<unknown>)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  jest.restoreAllMocks();
});

function clientOf(server: Pick<PubSubServer, 'projectId' | 'host'>): Client {
  const client = createClient({
    PUBSUB_PROJECT_ID: server.projectId,
    PUBSUB_EMULATOR_HOST: server.host,
  });
  cleanups.push(() => client.close());
  return client;
}

function recordingLog() {
  const warnings: string[] = [];
  const warn = (_: unknown, message: string) => void warnings.push(message);
  return { warnings, log: { debug: jest.fn(), info: jest.fn(), warn, error: warn } };
}

function subscribe(
  server: PubSubServer,
  feed: Feed,
  options: Partial<ConstructorParameters<typeof Subscriber>[0]> = {},
) {
  const got: Delivery[] = [];
  const { log, warnings } = recordingLog();
  const subscriber = new Subscriber({
    client: options.client ?? clientOf(server),
    name: feed.subscription,
    source: 'main',
    ackDeadlineSeconds: 10,
    flowControl: () => ROOMY,
    onDelivery: (delivery) => void got.push(delivery),
    log,
    clock: quickClock,
    silenceLimitMs: 3_600_000,
    ...options,
  });
  subscriber.start();
  cleanups.push(() => subscriber.close(2000));
  const received = (count: number) =>
    until(() => got.length >= count && got[count - 1], { intervalMs: 10 });
  const connected = () => until(() => subscriber.problem === undefined, { intervalMs: 10 });
  const troubled = (pattern: RegExp) =>
    until(() => pattern.test(subscriber.problem ?? ''), {
      what: () => `${pattern.source}, not ${String(subscriber.problem)}`,
    });
  const ackAll = () => got.forEach((delivery) => delivery.ack());
  return { subscriber, got, warnings, received, connected, troubled, ackAll };
}

function memoryRecord(): ProbeRecord {
  const notes = new Map<string, string>();
  return {
    note: (subscription, probe) => Promise.resolve(void notes.set(subscription, probe)),
    noted: (subscription) => Promise.resolve(notes.get(subscription)),
  };
}

/** A spillway to the feed's topic, once it is willing to spill, and the subscriber that drains it. */
async function spillwayTo(
  server: PubSubServer,
  feed: Feed,
  options?: Parameters<typeof subscribe>[2],
  record = memoryRecord(),
) {
  const client = clientOf(server);
  const onDelivery = (delivery: Delivery) => {
    spillway.see(delivery);
    if (isProbe(delivery)) delivery.ack();
    else backfill.got.push(delivery);
  };
  const backfill = subscribe(server, feed, { client, source: 'backfill', onDelivery, ...options });
  const spillway = new TopicSpillway({
    client,
    topic: feed.topic,
    backfill: backfill.subscriber,
    record,
    clock: quickClock,
  });
  expect(spillway.problem).toContain('Nothing is spilled');
  const stopping = new AbortController();
  const watching = spillway.watch(stopping.signal);
  cleanups.push(() => (stopping.abort(), watching));
  await until(() => spillway.problem === undefined, { intervalMs: 10 });
  return { spillway, backfill };
}

async function onStandIn(config?: CreateSubscriptionOptions, leases?: LeaseOptions) {
  const server = await startStandIn(leases);
  cleanups.push(() => server.stop());
  const feed = await server.createFeed(config);
  const { standIn } = server;
  const publish = (count: number, body: unknown = 'x') => {
    for (let i = 0; i < count; i++) standIn.publish(feed.topic, body);
  };
  return { server, feed, standIn, publish, remote: standIn.subscription(feed.subscription) };
}

/** Counts the timers, most of which are for reviews of the stream, so that a test can wait for many. */
function countingClock() {
  const clock = { ...quickClock, timers: 0 };
  clock.after = (delayMs, run) => (clock.timers++, quickClock.after(delayMs, run));
  return clock;
}

describe('a subscriber', () => {
  it('opens one stream, with its deadline and flow control, needing only to pull and ack', async () => {
    const { server, feed, standIn, publish, remote } = await onStandIn();
    standIn.deny(['getSubscription', 'getTopic', 'listSubscriptions', 'publish']);
    const { connected, received, ackAll } = subscribe(server, feed, { ackDeadlineSeconds: 45 });
    await connected();
    expect([...remote.streams]).toMatchObject([
      { maxMessages: 1000, maxBytes: 1e8, deadlineSeconds: 45 },
    ]);
    publish(3);
    await received(3);
    ackAll();
    await until(() => remote.backlog === 0);
  });

  it('looks for no credentials when there is an emulator', async () => {
    const { server, feed, publish } = await onStandIn();
    const client = clientOf(server);
    // Every search for credentials or a metadata server begins in one of these.
    // The gRPC layer may have its own copy of the library.
    const copies = [client, server.subscriberClient].map(
      ({ auth }) => Object.getPrototypeOf(auth) as Client['auth'],
    );
    const searches = copies.flatMap((auth) =>
      (['getClient', 'getProjectId', 'getApplicationDefault'] as const).map((method) =>
        jest.spyOn(auth, method).mockRejectedValue(new Error('looked')),
      ),
    );
    publish(1);
    await new Publisher(client, feed.topic).publish({ data: Buffer.from('x') });
    await subscribe(server, feed, { client }).received(2);
    for (const search of searches) expect(search).not.toHaveBeenCalled();
  });

  it.each(['UNAVAILABLE', 'INTERNAL', 'UNKNOWN', 'OK', 'UNAUTHENTICATED'] as const)(
    'resumes after its stream ends with %s, with new flow control, and still acks what it held',
    async (code) => {
      const { server, feed, publish, remote } = await onStandIn();
      let flow = ROOMY;
      const { received, ackAll, connected } = subscribe(server, feed, { flowControl: () => flow });
      publish(2);
      await received(2);
      flow = { ...ROOMY, maxMessages: 7 };
      remote.endStreams(GrpcStatus[code]);
      publish(1);
      await received(3);
      await connected();
      expect([...remote.streams]).toMatchObject([{ maxMessages: 7 - 2 }]);
      ackAll();
      await until(() => remote.backlog === 0);
      expect(remote.counts).toMatchObject({ nacked: 0, delivered: 3 });
    },
  );

  it('stays healthy and quiet when the server ends a stream as a routine', async () => {
    const { server, feed, remote } = await onStandIn();
    const { connected, warnings, subscriber } = subscribe(server, feed);
    await connected();
    remote.endStreams();
    await until(() => remote.counts.streamsOpened === 2);
    expect([subscriber.problem, warnings]).toEqual([undefined, []]);
  });

  it('tells an outage from an idle subscription, and recovers', async () => {
    const { server, feed, standIn, publish } = await onStandIn();
    const { connected, troubled, received, subscriber } = subscribe(server, feed);
    await connected();
    await standIn.goDown();
    await troubled(new RegExp(`${feed.subscription}.*does not answer.*check the network`));
    await standIn.comeBack();
    publish(1);
    await received(1);
    expect(subscriber.problem).toBeUndefined();
  });

  it('says so when its subscription is deleted, and resumes when it is made again', async () => {
    const { server, feed, standIn, publish } = await onStandIn();
    const { connected, troubled, received } = subscribe(server, feed);
    await connected();
    standIn.deleteSubscription(feed.subscription);
    await troubled(/does not exist.*sluice setup/);
    standIn.createSubscription(feed.topic, feed.subscription);
    await connected();
    publish(1);
    await received(1);
  });

  it('names the role that it lacks, once, and starts when it is granted', async () => {
    const { server, feed, standIn } = await onStandIn();
    const denial = standIn.deny('streamingPull');
    const { connected, troubled, warnings } = subscribe(server, feed, { clock: systemClock });
    await troubled(/roles\/pubsub\.subscriber/);
    await until(() => denial.hits >= 3);
    expect(warnings).toHaveLength(1);
    denial.clear();
    await connected();
  });

  it('replaces a mute stream, while what it holds keeps its lease and can be acked', async () => {
    const { server, feed, publish, remote } = await onStandIn();
    const { received, ackAll, subscriber } = subscribe(server, feed, SHORT_SILENCE);
    publish(5);
    await received(5);
    remote.muteStreams();
    publish(1);
    await received(6);
    const { extended } = remote.counts;
    await until(() => remote.counts.extended >= extended + 12);
    ackAll();
    await until(() => remote.backlog === 0);
    expect(remote.counts).toMatchObject({ nacked: 0, lapsed: 0, delivered: 6 });
    expect(subscriber.problem).toBeUndefined();
  });

  it('stays healthy on an idle topic, and leaves no stream behind', async () => {
    const { server, feed, remote } = await onStandIn();
    const { connected, subscriber, warnings } = subscribe(server, feed, SHORT_SILENCE);
    await connected();
    await until(() => remote.counts.streamsOpened >= 4 && remote.streams.size === 1);
    expect([subscriber.problem, warnings]).toEqual([undefined, []]);
  });

  it.each([{ maxMessages: 3 }, { maxBytes: 300 }])(
    'does not take a stream for mute while it is full (%j), even with the bodies dropped',
    async (limit) => {
      const { server, feed, publish, remote } = await onStandIn();
      publish(5, Buffer.alloc(100));
      const clock = countingClock();
      const flowControl = () => ({ ...ROOMY, ...limit });
      const { received, got, ackAll } = subscribe(server, feed, {
        ...SHORT_SILENCE,
        clock,
        flowControl,
      });
      await received(3);
      for (const delivery of got) delivery.dropBody();
      const { timers } = clock;
      await until(() => clock.timers > timers + 10);
      expect([remote.counts.streamsOpened, got.length]).toEqual([1, 3]);
      ackAll();
      await received(5);
      // With the bytes miscounted, the stream would look full for good.
      ackAll();
      await until(() => remote.counts.streamsOpened > 1);
    },
  );

  it('hands over all of a response that ignores flow control', async () => {
    const { server, feed, publish, remote } = await onStandIn();
    remote.ignoreFlowControl(500);
    publish(500);
    const { received, ackAll } = subscribe(server, feed, {
      flowControl: () => ({ ...ROOMY, maxMessages: 10 }),
    });
    await received(500);
    ackAll();
    await until(() => remote.backlog === 0);
  });

  it('makes no call for a receipt, and extends a lease once half of it is gone', async () => {
    const { server, feed, standIn, publish, remote } = await onStandIn();
    const { received } = subscribe(server, feed);
    const startMs = quickClock.monotonicMs();
    publish(3);
    await received(3);
    await until(() => standIn.calls.modifyAckDeadline > 0, { intervalMs: 10 });
    expect(quickClock.monotonicMs() - startMs).toBeGreaterThanOrEqual(5000);
    expect(remote.counts.extended).toBe(3);
  });

  it('asks a new stream for the room that is left, and replaces it when more is free', async () => {
    const { server, feed, standIn, remote } = await onStandIn();
    const publish = () => standIn.publish(feed.topic, 'body', { attributes: { site: 'é' } });
    const flowControl = () => ({ ...ROOMY, maxMessages: 10, maxBytes: 1000 });
    const { received, ackAll } = subscribe(server, feed, { flowControl });
    const allowance = () => [...remote.streams].map((s) => [s.maxMessages, s.maxBytes]).join();
    Array.from({ length: 8 }, publish);
    await received(8);
    remote.endStreams();
    expect(await until(allowance)).toBe('2,920');
    ackAll();
    await until(() => allowance() === '10,1000');
    expect(remote.counts).toMatchObject({ delivered: 8, nacked: 0, streamsOpened: 3 });
  });

  it('opens no stream while it is full, yet tells of an outage and of its end', async () => {
    const { server, feed, standIn, publish, remote } = await onStandIn();
    const flowControl = () => ({ ...ROOMY, maxMessages: 3 });
    const { received, ackAll, troubled, connected } = subscribe(server, feed, { flowControl });
    publish(5);
    await received(3);
    const fault = standIn.fail('modifyAckDeadline', GrpcStatus.INTERNAL);
    remote.endStreams();
    await troubled(/Injected INTERNAL/);
    fault.clear();
    await connected();
    expect(remote.counts).toMatchObject({ delivered: 3, streamsOpened: 1 });
    ackAll();
    await received(5);
    expect(remote.counts).toMatchObject({ delivered: 5, nacked: 0 });
  });

  it.each([
    { count: 3000, bytes: 1, most: 2000 },
    { count: 5, bytes: 10_000_000, most: 2 },
  ])('stops a stream that ignores flow control, and holds a bounded amount (%j)', async (test) => {
    const { server, feed, publish, remote } = await onStandIn();
    remote.ignoreFlowControl(test.count);
    remote.emptyPulls = 0;
    publish(test.count, Buffer.alloc(test.bytes));
    const flowControl = () => ({ ...ROOMY, maxMessages: 500, maxBytes: 1e6 });
    const { got, ackAll, subscriber } = subscribe(server, feed, { flowControl });
    await until(() => remote.counts.nacked === test.count - test.most && remote.streams.size === 0);
    expect([got.length, subscriber.problem]).toEqual([test.most, undefined]);
    await until(() => (ackAll(), remote.backlog === 0));
    // The rest came by pulls that fit, and then a stream takes over again.
    expect([got.length, remote.counts.nacked]).toEqual([test.count, test.count - test.most]);
    await until(() => remote.streams.size === 1);
  });

  it('replaces a stream that postponed messages have used up, and leaves them leased', async () => {
    const { server, feed, publish, remote } = await onStandIn();
    const { subscriber } = subscribe(server, feed, {
      flowControl: () => ({ ...ROOMY, maxMessages: 4 }),
      onDelivery: (delivery) => delivery[String(delivery.data) === 'bad' ? 'postpone' : 'ack'](),
    });
    publish(10, 'bad');
    publish(1, 'good');
    await until(() => remote.counts.acked === 1);
    await subscriber.close(5000);
    expect(remote.counts).toMatchObject({ delivered: 11, extended: 10, nacked: 0 });
  });

  it('retries a failed ack while its lease lasts, and no longer', async () => {
    const { server, feed, standIn, publish, remote } = await onStandIn();
    const { received, subscriber } = subscribe(server, feed);
    standIn.fail('acknowledge', GrpcStatus.INTERNAL, { times: 2 });
    publish(1);
    (await received(1)).ack();
    await until(() => remote.backlog === 0);
    expect([subscriber.failedAcks, remote.counts.delivered]).toEqual([1, 1]);

    standIn.fail('acknowledge', GrpcStatus.INTERNAL);
    publish(1);
    (await received(2)).ack();
    // Were the retries endless, the close would wait for them past the test's time.
    await subscriber.close(3_600_000);
    expect([subscriber.failedAcks, remote.backlog]).toEqual([2, 1]);
  });

  it('gives a redelivered copy the same id, and neither extends nor nacks one that is abandoned', async () => {
    const { server, feed, publish, remote } = await onStandIn();
    const { received, subscriber } = subscribe(server, feed);
    publish(1);
    const first = await received(1);
    remote.lapseLeases();
    const copy = await received(2);
    expect(copy.id).toBe(first.id);
    copy.abandon();
    first.abandon();
    // Closing nacks everything that is still held.
    await subscriber.close(5000);
    expect(remote.counts).toMatchObject({ nacked: 0, acked: 0 });
  });

  it('keeps no bytes of a dropped body, or of the rest of its response', async () => {
    const { server, feed, publish } = await onStandIn();
    publish(50, Buffer.alloc(10_000, 7));
    const { received, got } = subscribe(server, feed);
    await received(50);
    expect(got[0].data).toEqual(Buffer.alloc(10_000, 7));
    expect(Math.max(...got.map(({ data }) => data.buffer.byteLength))).toBeLessThan(30_000);
    got[0].dropBody();
    const bytesHeld = Object.values(got[0]).filter((value) => Buffer.isBuffer(value));
    expect(bytesHeld.map(({ buffer }) => buffer.byteLength)).toEqual([0]);
  });

  it('counts failed acks, and logs them once', async () => {
    const { server, feed, standIn, publish } = await onStandIn();
    standIn.deny('acknowledge');
    const { received, subscriber, warnings, ackAll } = subscribe(server, feed);
    for (const total of [4, 8]) {
      publish(4);
      await received(total);
      ackAll();
      await until(() => subscriber.failedAcks === total);
    }
    expect(warnings).toEqual([expect.stringContaining('Acks failed')]);
  });

  it('counts the ack of a lapsed lease as failed when delivery is exactly-once', async () => {
    const { server, feed, publish, remote } = await onStandIn({ enableExactlyOnceDelivery: true });
    const { received, subscriber } = subscribe(server, feed);
    publish(1);
    const first = await received(1);
    remote.lapseLeases();
    const copy = await received(2);
    first.ack();
    await until(() => subscriber.failedAcks === 1);
    copy.ack();
    await until(() => remote.backlog === 0);
    expect(subscriber.failedAcks).toBe(1);
  });

  it('survives a thousand acks that exactly-once delivery refuses', async () => {
    const { server, feed, publish, remote } = await onStandIn({ enableExactlyOnceDelivery: true });
    const flowControl = () => ({ ...ROOMY, maxMessages: 5000 });
    const { received, got, subscriber, ackAll } = subscribe(server, feed, { flowControl });
    publish(1000);
    await received(1000);
    remote.lapseLeases();
    await received(2000);
    for (const delivery of got.slice(0, 1000)) delivery.ack();
    await until(() => subscriber.failedAcks === 1000);
    ackAll();
    await until(() => remote.backlog === 0);
    expect([subscriber.failedAcks, remote.counts.streamsOpened]).toEqual([1000, 1]);
  });

  it('keeps its stream when a few leases lapse early and let more messages through', async () => {
    const { server, feed, standIn, publish, remote } = await onStandIn();
    const flowControl = () => ({ ...ROOMY, maxMessages: 100 });
    const { received, ackAll } = subscribe(server, feed, { flowControl });
    publish(300);
    await received(100);
    remote.lapseLeases(5);
    await received(105);
    await until(() => (ackAll(), remote.backlog === 0));
    expect([remote.counts.streamsOpened, standIn.calls.pull]).toEqual([1, 0]);
  });

  it('keeps a quiet stream alive, and opens the next as the same client', async () => {
    const { server, feed, remote } = await onStandIn({}, { quietStreamMs: 1500 });
    // Half a minute passes in a third of a second.
    const clock: Clock = { ...systemClock, after: (ms, run) => systemClock.after(ms / 100, run) };
    await subscribe(server, feed, { clock }).connected();
    const [first] = remote.streams;
    const { heardAtMs } = first;
    await until(() => first.heardAtMs > heardAtMs + 1500);
    expect(remote.counts.streamsOpened).toBe(1);
    expect(first).toMatchObject({ answersPings: true, routing: remote.config.name });
    remote.endStreams();
    const next = await until(() => [...remote.streams].at(0));
    expect([next.clientId, first.clientId.length > 0]).toEqual([first.clientId, true]);
  });

  it("says that Pub/Sub does not answer when only the stream's connection is dead", async () => {
    const { server, feed, standIn } = await onStandIn();
    standIn.deny('getSubscription');
    const relay = await startRelay(server.host);
    cleanups.push(() => Promise.resolve().then(() => relay.stop()));
    const client = clientOf({ projectId: server.projectId, host: relay.host });
    const { connected, subscriber } = subscribe(server, feed, { client });
    await connected();
    relay.freeze({ newConnections: false });
    expect(await subscriber.answers(1000)).toBe(false);
    relay.thaw();
    expect(await subscriber.answers(10_000)).toBe(true);
  });

  it.each(['missing', 'forbidden'])(
    'does without an optional subscription that is %s, and finds it later',
    async (lack) => {
      const { server, feed, standIn, publish } = await onStandIn();
      if (lack === 'missing') standIn.deleteSubscription(feed.subscription);
      else standIn.deny('streamingPull');
      const { received, subscriber, warnings } = subscribe(server, feed, { optional: true });
      await until(() => subscriber.presence === 'absent');
      if (lack === 'missing') standIn.createSubscription(feed.topic, feed.subscription);
      else standIn.clearFaults();
      publish(1);
      await received(1);
      expect([subscriber.presence, subscriber.problem, warnings]).toEqual(['found', undefined, []]);
    },
  );

  it('takes nothing while it is paused, acks what it holds, and can start again', async () => {
    const { server, feed, publish, remote } = await onStandIn();
    const { received, subscriber, ackAll } = subscribe(server, feed);
    publish(1);
    await received(1);
    subscriber.pause();
    await until(() => remote.streams.size === 0);
    publish(1);
    ackAll();
    await until(() => remote.counts.acked === 1);
    expect([remote.counts.delivered, subscriber.problem]).toEqual([1, undefined]);
    subscriber.start();
    await received(2);
  });

  it('lets go of a message whose handler throws, and says so', async () => {
    const { server, feed, publish, remote } = await onStandIn();
    const { warnings, subscriber } = subscribe(server, feed, {
      onDelivery: () => {
        throw new Error('bug');
      },
    });
    publish(1);
    await until(() => warnings.length === 1);
    await subscriber.close(5000);
    expect(remote.counts).toMatchObject({ acked: 0, nacked: 0 });
  });

  it.each([{}, { enableExactlyOnceDelivery: true }])(
    'acks after it stops receiving, and nacks the rest at the close (%j)',
    async (config) => {
      const { server, feed, publish, remote } = await onStandIn(config);
      const { received, got, subscriber, warnings } = subscribe(server, feed);
      publish(250);
      await received(250);
      subscriber.stopReceiving();
      subscriber.stopReceiving();
      await until(() => remote.streams.size === 0);
      publish(1);
      for (const delivery of got.slice(0, 50)) delivery.ack();
      await Promise.all([subscriber.close(30_000), subscriber.close(30_000)]);
      expect(remote.counts).toMatchObject({ acked: 50, nacked: 200, delivered: 250 });
      expect(warnings).toEqual([]);
      got[60].ack();
      got[61].nack();
    },
  );

  it('sends every one of many acks made just before the close', async () => {
    const { server, feed, publish, remote } = await onStandIn();
    const flowControl = () => ({ ...ROOMY, maxMessages: 10_000 });
    const { received, ackAll, subscriber } = subscribe(server, feed, { flowControl });
    publish(6000);
    await received(6000);
    ackAll();
    await subscriber.close(30_000);
    expect(remote.counts).toMatchObject({ acked: 6000, nacked: 0 });
  });

  it('closes within its time when Pub/Sub is away', async () => {
    const { server, feed, standIn, publish } = await onStandIn();
    const { received, subscriber, warnings, ackAll } = subscribe(server, feed);
    publish(2);
    await received(2);
    await standIn.goDown();
    ackAll();
    await subscriber.close(200);
    expect(warnings).toContainEqual(expect.stringContaining('did not confirm the last acks'));
    await standIn.comeBack();
  });
});

test('lookups that are made at once are each routed to their own subscription', async () => {
  const { server, feed } = await onStandIn();
  const admin = await Admin.connect(clientOf(server));
  const names = ['none', feed.subscription, 'other'];
  expect(await Promise.all(names.map((name) => admin.subscription(name)))).toMatchObject([
    'missing',
    { enableMessageOrdering: false },
    'missing',
  ]);
});

describe('publishing', () => {
  const HUNDRED = {
    ...Object.fromEntries(Array.from({ length: 98 }, (_, index) => [`key${index}`, `값${index}`])),
    deviceId: 'meter-1',
    'content-encoding': 'gzip',
  };
  const BYTES = Buffer.from([0x1f, 0x8b, 0, 255]);

  async function withDelivery() {
    const context = await onStandIn();
    const { server, feed, standIn } = context;
    standIn.publish(feed.topic, BYTES, { attributes: HUNDRED, publishTimeMs: 1_782_864_000_123 });
    const delivery = await subscribe(server, feed).received(1);
    return { ...context, delivery, client: clientOf(server), other: await server.createFeed() };
  }

  it('fails in bounded time, naming the topic and the cause', async () => {
    const { server, feed, standIn } = await onStandIn();
    const client = clientOf(server);
    const publish = (topic: string) =>
      new Publisher(client, topic, { timeoutMs: 500 }).publish({ data: BYTES });
    await expect(new Publisher(client, 'absent').publish({ data: BYTES })).rejects.toThrow(
      /topics\/absent: it does not exist/,
    );
    await standIn.goDown();
    await expect(publish(feed.topic)).rejects.toThrow(
      new RegExp(`${feed.topic}: Pub/Sub does not answer`),
    );
  });

  it('brings a spilled message back whole, with 100 attributes and its first publish time', async () => {
    const { server, other, delivery } = await withDelivery();
    expect(delivery.spilled).toBe(false);
    const { spillway, backfill } = await spillwayTo(server, other);
    await spillway.spill(delivery);
    const back = await backfill.received(1);
    expect([back.data, back.attributes]).toEqual([BYTES, HUNDRED]);
    expect(back).toMatchObject({
      spilled: true,
      source: 'backfill',
      publishTimeMs: 1_782_864_000_123,
    });
  });

  it('rejects a spill that the topic refuses', async () => {
    const { server, standIn, other, delivery } = await withDelivery();
    const { spillway } = await spillwayTo(server, other);
    standIn.refusePublishes(other.topic);
    await expect(spillway.spill(delivery)).rejects.toThrow('roles/pubsub.publisher');
  });

  describe.each(['may read settings', 'may only receive and publish'])(
    'an account that %s',
    (rights) => {
      async function spilling(maxMessages: number) {
        const context = await withDelivery();
        const { server, standIn, other } = context;
        if (rights !== 'may read settings') standIn.deny('getSubscription');
        const flowControl = () => ({ ...ROOMY, maxMessages });
        const remote = standIn.subscription(other.subscription);
        return { ...context, remote, ...(await spillwayTo(server, other, { flowControl })) };
      }

      it('goes on spilling while the backfill subscriber is full and has no stream', async () => {
        const { spillway, delivery, remote, backfill, standIn } = await spilling(1);
        await spillway.spill(delivery);
        await backfill.received(1);
        remote.endStreams();
        const calls = () => standIn.calls.getSubscription + standIn.calls.modifyAckDeadline;
        const before = calls();
        await Promise.all(Array.from({ length: 200 }, () => spillway.spill(delivery)));
        expect([remote.backlog, remote.streams.size, spillway.problem]).toEqual([
          201,
          0,
          undefined,
        ]);
        expect(calls() - before).toBeLessThan(10);
      });

      it.each([0, 1])(
        'confirms no spill after a deletion that no stream tells of (%i held)',
        async (held) => {
          const { spillway, delivery, remote, backfill, standIn, other } = await spilling(1);
          const spilled = await spillway.spill(delivery).then(() => backfill.received(1));
          if (held === 0) spilled.ack();
          // The stream stays open, but the deletion does not reach it.
          remote.streams.clear();
          standIn.deleteSubscription(other.subscription);
          expect(spillway.problem).toBeUndefined();
          await expect(spillway.spill(delivery)).rejects.toThrow('does not exist');

          const { publish } = standIn.calls;
          expect(spillway.problem).toMatch(/Nothing is spilled.*does not exist.*sluice setup/);
          await expect(spillway.spill(delivery)).rejects.toThrow('Nothing is spilled');
          expect(standIn.calls.publish).toBe(publish);

          standIn.createSubscription(other.topic, other.subscription);
          await until(() => spillway.problem === undefined);
          // The subscriber may hold one message, and a probe needs that room.
          spilled.ack();
          await spillway.spill(delivery);
          await until(() => standIn.subscription(other.subscription).backlog === 1);
        },
      );

      it('confirms no spill whose subscription was deleted and made again meanwhile', async () => {
        const { spillway, delivery, backfill, standIn, other } = await spilling(10);
        await spillway.spill(delivery);
        const publish = jest.spyOn(Publisher.prototype, 'publish');
        publish.mockImplementationOnce(async (message) => {
          const id = await other.publish(message.data);
          standIn.deleteSubscription(other.subscription);
          await backfill.troubled(/does not exist/);
          standIn.createSubscription(other.topic, other.subscription);
          await backfill.connected();
          return id;
        });
        await expect(spillway.spill(delivery)).rejects.toThrow('was missing while');
      });
    },
  );

  describe('an account that may not read settings', () => {
    async function mayNotLook() {
      const context = await withDelivery();
      context.standIn.deny('getSubscription');
      return { ...context, remote: context.standIn.subscription(context.other.subscription) };
    }

    it('spills nothing while the subscription is on another topic, and resumes once it is mended', async () => {
      const { server, standIn, other, delivery } = await mayNotLook();
      standIn.createTopic('elsewhere');
      standIn.deleteSubscription(other.subscription);
      standIn.createSubscription('elsewhere', other.subscription);
      const published = standIn.createSubscription(other.topic, 'witness');
      // What was recorded of an earlier subscription of that name proves nothing.
      const record = memoryRecord();
      const { name } = standIn.subscription(other.subscription).config;
      await record.note(name, `${standIn.topic(other.topic).name} earlier`);
      const { spillway } = await spillwayTo(server, other, {}, record);
      await expect(spillway.spill(delivery)).rejects.toThrow('may be attached to another topic');
      expect(spillway.problem).toContain('A probe message has not come out');
      expect(published.peek().filter(({ data }) => data.equals(BYTES))).toEqual([]);

      standIn.deleteSubscription(other.subscription);
      standIn.createSubscription(other.topic, other.subscription);
      await until(() => spillway.problem === undefined);
      await spillway.spill(delivery);
    });

    it('spills once another worker has received its probe', async () => {
      const { server, other, delivery, remote } = await mayNotLook();
      const record = memoryRecord();
      const { spillway } = await spillwayTo(server, other, {}, record);
      remote.muteStreams();
      const second = await spillwayTo(server, other, {}, record);
      await spillway.spill(delivery);
      expect((await second.backfill.received(1)).data).toEqual(BYTES);
    });

    it('goes by the recorded proof after a restart, while its probe waits behind spills', async () => {
      const { server, other, delivery, remote } = await mayNotLook();
      const record = memoryRecord();
      const options = { flowControl: () => ({ ...ROOMY, maxMessages: 1 }) };
      const before = await spillwayTo(server, other, options, record);
      await Promise.all([before.spillway.spill(delivery), before.spillway.spill(delivery)]);
      await before.backfill.subscriber.close(2000);

      const after = await spillwayTo(server, other, options, record);
      await after.spillway.spill(delivery);
      expect(remote.peek().map(({ data }) => data.equals(BYTES))).toEqual([
        true,
        true,
        false,
        true,
      ]);
    });
  });

  it('spills nothing to a topic that the backfill subscription is not attached to', async () => {
    const { server, standIn, other, delivery } = await withDelivery();
    const { spillway } = await spillwayTo(server, other);
    standIn.deleteTopic(other.topic);
    standIn.createTopic(other.topic);
    await expect(spillway.spill(delivery)).rejects.toThrow('attached to no topic');

    standIn.createTopic('elsewhere');
    standIn.deleteSubscription(other.subscription);
    standIn.createSubscription('elsewhere', other.subscription);
    await until(() => spillway.problem?.includes('topics/elsewhere'));
    expect(spillway.problem).toContain('set PUBSUB_BACKFILL_SUBSCRIPTION');

    const denial = standIn.deny('getSubscription');
    await until(() => denial.hits >= 2);
    expect(spillway.problem).toContain('topics/elsewhere');
    denial.clear();

    standIn.deleteSubscription(other.subscription);
    standIn.createSubscription(other.topic, other.subscription, { filter: 'attributes:site' });
    await until(() => spillway.problem?.includes('has a filter'));
  });

  it('dead-letters a message with 100 attributes to the topic, or to a file when that refuses', async () => {
    const { standIn, client, other, delivery } = await withDelivery();
    const { log, warnings } = recordingLog();
    const directory = tempDir();
    const sender = new DeadLetterSender({
      client,
      topic: other.topic,
      directory,
      maxMb: 1,
      log,
      clock: systemClock,
    });
    await sender.send(delivery, [{ ...FAULT, detail: '긴'.repeat(2000) }], false);
    expect(await other.drain()).toMatchObject([
      {
        data: BYTES,
        attributes: {
          deviceId: 'meter-1',
          'content-encoding': 'gzip',
          'sluice-reason': 'unreadable',
          'sluice-message-id': delivery.id,
        },
      },
    ]);

    standIn.refusePublishes(other.topic);
    await sender.send(delivery, [FAULT], true);
    await sender.send(delivery, [FAULT], true);
    const filed: unknown[] = [];
    await new FileSource(directory).read((letters) => filed.push(...letters));
    const expected = { data: BYTES, attributes: HUNDRED, partlyStored: true };
    expect(filed).toMatchObject([expected, expected]);
    expect(warnings).toEqual([expect.stringContaining(other.topic)]);
  });
});

describe('a subscriber on the emulator, where it is installed', () => {
  let pubsub: PubSubServer;
  beforeAll(async () => (pubsub = await startPubSub()));
  afterAll(() => pubsub.stop());

  it('leaves no replaced stream behind to take messages', async () => {
    const feed = await pubsub.createFeed();
    const { received, got, subscriber } = subscribe(pubsub, feed, {
      ...SHORT_SILENCE,
      ackDeadlineSeconds: 600,
    });
    await until(() => subscriber.streamsOpened > 8);
    for (let count = 1; count <= 10; count++) {
      await feed.publish(String(count));
      await received(count);
    }
    expect(new Set(got.map(({ id }) => id)).size).toBe(10);
  });

  it.each([{}, { enableExactlyOnceDelivery: true }, { enableMessageOrdering: true }])(
    'delivers and acks across replaced streams (%j)',
    async (config) => {
      const feed = await pubsub.createFeed(config);
      const { received, got, subscriber, ackAll } = subscribe(pubsub, feed, {
        silenceLimitMs: 3000,
      });
      for (const body of ['1', '2', '3']) {
        const opened = subscriber.streamsOpened;
        await until(() => subscriber.streamsOpened > opened);
        await feed.publish(body, {}, 'meter-1');
        await received(Number(body));
        // An ordered subscription waits for the ack.
        if ('enableMessageOrdering' in config) ackAll();
      }
      ackAll();
      await subscriber.close(10_000);
      expect(got.map(({ data }) => data.toString())).toEqual(['1', '2', '3']);
      expect([subscriber.failedAcks, await feed.drain()]).toEqual([0, []]);
    },
  );

  it.each([{ enableExactlyOnceDelivery: true }, { enableMessageOrdering: true }])(
    'takes a backlog that is over its limit once and in order, and extends what it holds (%j)',
    async (config) => {
      const feed = await pubsub.createFeed(config);
      const bodies = Array.from({ length: 150 }, (_, index) => String(index));
      await Promise.all(bodies.map((body) => feed.publish(body, {}, 'meter-1')));
      const client = clientOf(pubsub);
      const extensions = jest.spyOn(await client.subscriberApi(), 'modifyAckDeadline');
      const { got, subscriber, ackAll, warnings } = subscribe(pubsub, feed, {
        client,
        flowControl: () => ({ ...ROOMY, maxMessages: 20 }),
      });
      await until(() => extensions.mock.calls.length >= 2);
      await until(() => (ackAll(), got.length >= bodies.length));
      await subscriber.close(10_000);

      const texts = got.map(({ data }) => data.toString());
      const ordered = 'enableMessageOrdering' in config;
      expect(ordered ? texts : texts.toSorted((a, b) => Number(a) - Number(b))).toEqual(bodies);
      expect([subscriber.failedAcks, warnings, await feed.drain()]).toEqual([0, [], []]);
    },
  );
});
