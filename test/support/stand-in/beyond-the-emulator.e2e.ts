// What the stand-in does and the emulator cannot: flow control, filters, limits and faults.
import type { CreateSubscriptionOptions, Message, Subscription } from '@google-cloud/pubsub';
import { GrpcStatus, type PubSubServer, type StandIn, startStandIn, until } from '..';

let server: PubSubServer<StandIn>;
const open: Subscription[] = [];
beforeEach(async () => {
  server = await startStandIn();
});
afterEach(async () => {
  server.standIn.clearFaults();
  await Promise.all(open.splice(0).map((subscription) => subscription.close()));
  await server.stop();
});

/** A backlog, and one stream that takes messages and settles none. */
async function streaming(count: number, maxMessages = 10, options?: CreateSubscriptionOptions) {
  const feed = await server.createFeed(options);
  const orderingKey = options?.enableMessageOrdering ? 'key' : '';
  const publish = (text: string) => server.standIn.publish(feed.topic, text, { orderingKey });
  for (let index = 0; index < count; index++) publish(String(index));
  const client = server.client.subscription(feed.subscription, {
    flowControl: { maxMessages },
    streamingOptions: { maxStreams: 1 },
  });
  const held: Message[] = [];
  const errors: unknown[] = [];
  open.push(client.on('message', (m) => held.push(m)).on('error', (error) => errors.push(error)));
  const subscription = server.standIn.subscription(feed.subscription);
  await until(() => subscription.streams.size > 0 && held.length >= Math.min(count, maxMessages));
  return { subscription, held, errors, publish };
}

it('sends a stream no more than it asked for, until told to ignore that', async () => {
  const { subscription, held } = await streaming(600);
  expect(subscription.outstanding).toBe(10);

  for (const message of held.slice(0, 3)) message.ack();
  await until(() => held.length === 13);
  expect(subscription).toMatchObject({ outstanding: 10, backlog: 597 });

  subscription.ignoreFlowControl();
  await until(() => subscription.outstanding === 597);
});

it('redelivers under the same id when leases lapse, and when it sends copies', async () => {
  const { subscription, held } = await streaming(1);
  subscription.lapseLeases();
  await until(() => held.length === 2);
  subscription.redeliverCopies();
  await until(() => held.length === 3);

  expect(new Set(held.map(({ id }) => id)).size).toBe(1);
  expect(new Set(held.map(({ ackId }) => ackId)).size).toBe(3);
  held[0].ack();
  await until(() => subscription.backlog === 0);
});

it('replays the later messages of an ordering key after a nack, even acked ones', async () => {
  const { subscription, held } = await streaming(4, 10, { enableMessageOrdering: true });
  held[0].ack();
  held[2].ack();
  await until(() => subscription.counts.acked === 2 && subscription.counts.extended >= 2);
  held[1].nack();

  await until(() => held.length === 7);
  expect(held.slice(4).map(({ data }) => String(data))).toEqual(['1', '2', '3']);
});

it("brings a cut stream's messages back on the next stream", async () => {
  server.standIn.leaseOptions.closedStreamLeaseMs = 100;
  const { subscription, held } = await streaming(1);
  await until(() => subscription.counts.extended > 0);
  server.standIn.cutStreams();

  await until(() => held.length === 2);
  expect(subscription.counts.streamsOpened).toBe(2);
});

it('sends nothing on a muted stream, and resumes on its successor', async () => {
  const { subscription, held, publish } = await streaming(0);
  subscription.muteStreams();
  publish('waits');
  await server.client.getTopics();
  expect(subscription.counts.delivered).toBe(0);

  subscription.endStreams(GrpcStatus.UNAVAILABLE);
  await until(() => held.length === 1);
});

it('ends a stream with the status it is given', async () => {
  const { subscription, errors } = await streaming(0);
  subscription.endStreams(GrpcStatus.UNAUTHENTICATED);
  expect(await until(() => errors.at(0))).toMatchObject({ code: GrpcStatus.UNAUTHENTICATED });
});

it('answers a ping on a stream', async () => {
  const feed = await server.createFeed();
  const call = server.subscriberClient.streamingPull();
  const responses: unknown[] = [];
  call.on('data', (response) => responses.push(response)).on('error', () => undefined);
  const subscription = `projects/${server.projectId}/subscriptions/${feed.subscription}`;
  call.write({ subscription, streamAckDeadlineSeconds: 10, protocolVersion: 1 });
  call.write({});

  expect(await until(() => responses.at(0))).toMatchObject({ receivedMessages: [] });
  call.cancel();
});

it('ends a stream on which the client sends nothing', async () => {
  server.standIn.leaseOptions.quietStreamMs = 100;
  const feed = await server.createFeed();
  const call = server.subscriberClient.streamingPull();
  const errors: unknown[] = [];
  call.on('error', (error) => errors.push(error)).resume();
  const subscription = `projects/${server.projectId}/subscriptions/${feed.subscription}`;
  call.write({ subscription, streamAckDeadlineSeconds: 10 });
  expect(await until(() => errors.at(0))).toMatchObject({ code: GrpcStatus.UNAVAILABLE });
});

it('refuses a request whose routing header names another resource', async () => {
  const shared = { timeout: 5000 };
  const lookUp = (name: string) =>
    server.subscriberClient.getSubscription(
      { subscription: `projects/${server.projectId}/subscriptions/${name}` },
      shared,
    );
  const [first] = await Promise.allSettled([lookUp('one'), lookUp('two')]);
  expect(first).toMatchObject({ reason: { code: GrpcStatus.INVALID_ARGUMENT } });
});

it('keeps a message whose ack failed', async () => {
  const { subscription, held } = await streaming(1);
  const fault = server.standIn.fail('acknowledge', GrpcStatus.INTERNAL);
  held[0].ack();
  await until(() => fault.hits > 0);
  expect(subscription.backlog).toBe(1);
});

it('denies one topic only, and says so when asked for permissions', async () => {
  const [denied, allowed] = [await server.createFeed(), await server.createFeed()];
  const fault = server.standIn.refusePublishes(denied.topic);
  const permissions = ['pubsub.topics.get', 'pubsub.topics.publish'];

  await expect(denied.publish('x')).rejects.toMatchObject({ code: GrpcStatus.PERMISSION_DENIED });
  await allowed.publish('x');
  const [granted] = await server.client.topic(denied.topic).iam.testPermissions(permissions);
  expect(granted).toEqual({ 'pubsub.topics.get': true, 'pubsub.topics.publish': false });
  fault.clear();
  await denied.publish('x');
});

it('applies filters', async () => {
  const feed = await server.createFeed({ filter: 'attributes.part = "a"' });
  await Promise.all([feed.publish('in', { part: 'a' }), feed.publish('out', { part: 'b' })]);
  expect((await feed.drain()).map(({ data }) => String(data))).toEqual(['in']);
});

it("holds to the hosted service's limits on a message", async () => {
  const feed = await server.createFeed();
  const many = (length: number) => Object.fromEntries(Array.from({ length }, (_, i) => [i, 'v']));
  const refusal = { code: GrpcStatus.INVALID_ARGUMENT };

  await feed.publish('x', { ...many(99), ['k'.repeat(256)]: 'v'.repeat(1024) });
  await expect(feed.publish('x', many(101))).rejects.toMatchObject(refusal);
  await expect(feed.publish('x', { ['k'.repeat(257)]: 'v' })).rejects.toMatchObject(refusal);
  await expect(feed.publish('x', { k: 'é'.repeat(513) })).rejects.toMatchObject(refusal);
  await expect(feed.publish(Buffer.alloc(10_000_001))).rejects.toMatchObject(refusal);
});

it('answers a pull with nothing although a message waits, then gives a long ack id', async () => {
  const feed = await server.createFeed();
  await feed.publish('waits');
  const { name } = server.standIn.subscription(feed.subscription).config;
  const pull = async () =>
    (await server.subscriberClient.pull({ subscription: name, maxMessages: 1 }))[0];

  expect((await pull()).receivedMessages).toEqual([]);
  expect((await pull()).receivedMessages?.[0].ackId).toHaveLength(196);
});

it('refuses a request of over 524,288 bytes of ack ids as a whole', async () => {
  const feed = await server.createFeed();
  const { name } = server.standIn.subscription(feed.subscription).config;
  const ack = (count: number) =>
    server.subscriberClient.acknowledge({
      subscription: name,
      ackIds: Array<string>(count).fill('x'.repeat(196)),
    });

  await ack(2634);
  await expect(ack(2635)).rejects.toMatchObject({ code: GrpcStatus.INVALID_ARGUMENT });
});

it.each([
  ['missing-scope', 'ACCESS_TOKEN_SCOPE_INSUFFICIENT'],
  ['api-disabled', 'SERVICE_DISABLED'],
] as const)('tells %s from a missing right in the details of its error', async (cause, reason) => {
  const feed = await server.createFeed();
  const { name } = server.standIn.subscription(feed.subscription).config;
  server.standIn.lockOut(cause);
  await expect(
    server.subscriberClient.getSubscription({ subscription: name }),
  ).rejects.toMatchObject({
    code: GrpcStatus.PERMISSION_DENIED,
    reason,
  });
});
