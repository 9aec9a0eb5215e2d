// What Sluice relies on in Pub/Sub, run on Google's emulator as well to keep the stand-in honest.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Message, Subscription } from '@google-cloud/pubsub';
import {
  type Feed,
  freshName,
  GrpcStatus,
  type PubSubServer,
  startEmulator,
  startStandIn,
  until,
} from '..';
import { describeWithEmulator } from '../suite';

describe('the stand-in', () => contract(startStandIn));
describeWithEmulator("Google's emulator", () => contract(startEmulator));

function contract(start: () => Promise<PubSubServer>) {
  let server: PubSubServer;
  const open: Subscription[] = [];
  beforeAll(async () => {
    server = await start();
  });
  afterEach(() => Promise.all(open.splice(0).map((subscription) => subscription.close())));
  afterAll(() => server.stop());

  const nameOf = (feed: Feed) => `projects/${server.projectId}/subscriptions/${feed.subscription}`;

  function listen(name: string, onMessage = (message: Message) => message.ack()) {
    const subscription = server.client.subscription(name, { streamingOptions: { maxStreams: 1 } });
    const seen = { messages: [] as Message[], errors: [] as unknown[] };
    open.push(subscription);
    subscription.on('error', (error) => seen.errors.push(error));
    subscription.on('message', (message) => {
      seen.messages.push(message);
      onMessage(message);
    });
    return seen;
  }

  const pullOne = (feed: Feed) =>
    until(async () => {
      const request = { subscription: nameOf(feed), maxMessages: 1, returnImmediately: true };
      return (await server.subscriberClient.pull(request))[0].receivedMessages?.at(0);
    });

  const setDeadline = (feed: Feed, ackId: string, ackDeadlineSeconds: number) =>
    server.subscriberClient.modifyAckDeadline({
      subscription: nameOf(feed),
      ackIds: [ackId],
      ackDeadlineSeconds,
    });

  it('creates, lists, updates and deletes a subscription', async () => {
    const feed = await server.createFeed({ ackDeadlineSeconds: 30 });
    const subscription = server.client.subscription(feed.subscription);
    const [attached] = await server.client.topic(feed.topic).getSubscriptions();
    expect(attached.map(({ name }) => name)).toEqual([nameOf(feed)]);
    expect((await subscription.getMetadata())[0]).toMatchObject({
      ackDeadlineSeconds: 30,
      topic: `projects/${server.projectId}/topics/${feed.topic}`,
      messageRetentionDuration: { seconds: '604800' },
    });

    await subscription.setMetadata({ ackDeadlineSeconds: 45 });
    expect((await subscription.getMetadata())[0].ackDeadlineSeconds).toBe(45);

    await subscription.delete();
    expect(await subscription.exists()).toEqual([false]);
  });

  it('refuses what exists already, is missing, or is out of range', async () => {
    const { topic } = await server.createFeed();
    const codeOf = (call: Promise<unknown>) =>
      call.catch((e: unknown) => (e as { code: number }).code);
    const { client } = server;
    expect(await codeOf(client.createTopic(topic))).toBe(GrpcStatus.ALREADY_EXISTS);
    expect(await codeOf(client.createTopic('1'))).toBe(GrpcStatus.INVALID_ARGUMENT);
    expect(await codeOf(client.createSubscription('absent', 'any'))).toBe(GrpcStatus.NOT_FOUND);
    const publish = client.topic('absent').publishMessage({ data: Buffer.from('x') });
    expect(await codeOf(publish)).toBe(GrpcStatus.NOT_FOUND);
    const tooLong = client.createSubscription(topic, freshName('s'), { ackDeadlineSeconds: 601 });
    expect(await codeOf(tooLong)).toBe(GrpcStatus.INVALID_ARGUMENT);
  });

  it('streams the bytes, attributes, id and publish time', async () => {
    const feed = await server.createFeed();
    const bytes = Buffer.from([0, 255, 31, 139]);
    const beforeMs = Date.now();
    const id = await feed.publish(bytes, { site: '서울' });
    const { messages } = listen(feed.subscription);

    const message = await until(() => messages.at(0));
    expect(message).toMatchObject({ id, data: bytes, attributes: { site: '서울' } });
    expect(message.publishTime.getTime()).toBeGreaterThan(beforeMs - 1000);
    expect(message.publishTime.getTime()).toBeLessThanOrEqual(Date.now());
  });

  it('gives each subscription what was published after it was made', async () => {
    const first = await server.createFeed();
    await first.publish('early');
    const second = await server.createFeed({}, first.topic);
    await first.publish('late');

    const textsOf = async (feed: Feed) => (await feed.drain()).map((m) => String(m.data)).sort();
    expect(await textsOf(first)).toEqual(['early', 'late']);
    expect(await textsOf(second)).toEqual(['late']);
  });

  it('redelivers a nacked message under the same id', async () => {
    const feed = await server.createFeed();
    const id = await feed.publish('again');
    const first = await pullOne(feed);
    await setDeadline(feed, first.ackId!, 0);

    const second = await pullOne(feed);
    expect(second.message?.messageId).toBe(id);
    expect(second.ackId).not.toBe(first.ackId);
  });

  it('redelivers a lapsed message, but not an extended or an acked one', async () => {
    const feed = await server.createFeed({ ackDeadlineSeconds: 600 });
    await feed.publishAll(['a', 'b', 'c']);
    const [acked, extended, lapsed] = [
      await pullOne(feed),
      await pullOne(feed),
      await pullOne(feed),
    ];
    await server.subscriberClient.acknowledge({
      subscription: nameOf(feed),
      ackIds: [acked.ackId!],
    });
    await setDeadline(feed, acked.ackId!, 1);
    await setDeadline(feed, extended.ackId!, 300);
    await setDeadline(feed, lapsed.ackId!, 1);

    expect((await pullOne(feed)).message?.messageId).toBe(lapsed.message?.messageId);
    expect(await feed.drain()).toEqual([]);
  });

  it('keeps the order within an ordering key', async () => {
    const feed = await server.createFeed({ enableMessageOrdering: true });
    const texts = Array.from({ length: 20 }, (_, index) => String(index));
    await Promise.all(texts.map((text) => feed.publish(text, {}, 'meter-1')));
    const { messages } = listen(feed.subscription);

    await until(() => messages.length >= texts.length);
    expect(messages.map(({ data }) => String(data))).toEqual(texts);
  });

  it('confirms an ack with exactly-once delivery, and refuses an expired one', async () => {
    const feed = await server.createFeed({ enableExactlyOnceDelivery: true });
    await feed.publish('once');
    const expired = await pullOne(feed);
    await setDeadline(feed, expired.ackId!, 0);
    const { messages } = listen(feed.subscription, () => undefined);
    const message = await until(() => messages.at(0));

    const request = { subscription: nameOf(feed), ackIds: [expired.ackId!] };
    await expect(server.subscriberClient.acknowledge(request)).rejects.toMatchObject({
      code: GrpcStatus.INVALID_ARGUMENT,
      errorInfoMetadata: { [expired.ackId!]: 'PERMANENT_FAILURE_INVALID_ACK_ID' },
    });
    expect(await message.ackWithResponse()).toBe('SUCCESS');
  });

  it('counts attempts, and forwards a message that has used them up', async () => {
    const dead = await server.createFeed();
    const deadLetterTopic = `projects/${server.projectId}/topics/${dead.topic}`;
    const feed = await server.createFeed({
      deadLetterPolicy: { deadLetterTopic, maxDeliveryAttempts: 5 },
    });
    await feed.publish('poison');
    const { messages } = listen(feed.subscription, (message) => {
      // Sent with the client's receipt, a nack could be undone by it.
      void sleep(200).then(() => message.nack());
    });

    expect(String((await pullOne(dead)).message?.data)).toBe('poison');
    expect(messages.slice(0, 5).map((m) => m.deliveryAttempt)).toEqual([1, 2, 3, 4, 5]);
  });

  it('ends a stream on a missing subscription with NOT_FOUND', async () => {
    const { errors } = listen('absent');
    expect(await until(() => errors.at(0))).toMatchObject({ code: GrpcStatus.NOT_FOUND });
  });
}
