import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { type CreateSubscriptionOptions, PubSub, v1 } from '@google-cloud/pubsub';
import { credentials } from '@grpc/grpc-js';
import { type Attributes, bytesOf, type LeaseOptions, PROJECT_ID, StandIn } from './stand-in';
import { freshName, tempDir } from './files';
import { freePort, isListening, LOOPBACK } from './ports';
import { onPath } from './programs';
import { Server } from './server';

export interface Pulled {
  readonly id: string;
  readonly data: Buffer;
  readonly attributes: Attributes;
}

/** A fresh topic with one subscription. Both names are short. */
export class Feed {
  private readonly publisher;

  constructor(
    private readonly server: PubSubServer,
    readonly topic: string,
    readonly subscription: string,
  ) {
    this.publisher = server.client.topic(topic, { batching: { maxMessages: 1000 } });
  }

  /** The settings that point Sluice at this subscription. */
  get env(): Record<string, string> {
    return { ...this.server.env, PUBSUB_SUBSCRIPTION: this.subscription };
  }

  /** A body is a Buffer, text, or a value to send as JSON. Resolves with the message id. */
  publish(body: unknown, attributes: Attributes = {}, orderingKey?: string): Promise<string> {
    return this.publisher.publishMessage({ data: bytesOf(body), attributes, orderingKey });
  }

  /** One message for each body. */
  publishAll(bodies: readonly unknown[], attributes?: Attributes): Promise<string[]> {
    return Promise.all(bodies.map((body) => this.publish(body, attributes)));
  }

  /** Pulls and acks whatever is waiting now. */
  async drain(): Promise<Pulled[]> {
    const { subscriberClient } = this.server;
    const subscription = `projects/${PROJECT_ID}/subscriptions/${this.subscription}`;
    const pulled: Pulled[] = [];
    const emptyPulls = this.server.standIn?.subscription(this.subscription).emptyPulls ?? 0;
    for (let empty = 0; empty <= emptyPulls;) {
      const request = { subscription, maxMessages: 1000, returnImmediately: true };
      const received = (await subscriberClient.pull(request))[0].receivedMessages ?? [];
      empty = received.length === 0 ? empty + 1 : 0;
      if (empty > 0) continue;
      await subscriberClient.acknowledge({ subscription, ackIds: received.map((r) => r.ackId!) });
      for (const { message } of received) {
        const { messageId, data, attributes } = message!;
        pulled.push({ id: messageId!, data: data as Buffer, attributes: { ...attributes } });
      }
    }
    return pulled;
  }
}

export class PubSubServer<Fake extends StandIn | undefined = StandIn | undefined> {
  readonly projectId = PROJECT_ID;
  readonly client: PubSub;
  /** The low-level client, for unary pulls and acks. */
  readonly subscriberClient: InstanceType<typeof v1.SubscriberClient>;

  constructor(
    readonly host: string,
    /** Direct access and faults. Undefined on the emulator. */
    readonly standIn: Fake,
    private readonly end: () => Promise<void>,
  ) {
    const [servicePath, port] = host.split(':');
    const { projectId } = this;
    this.client = new PubSub({ projectId, apiEndpoint: host, emulatorMode: true });
    const sslCreds = credentials.createInsecure();
    this.subscriberClient = new v1.SubscriberClient({
      projectId,
      servicePath,
      port: +port,
      sslCreds,
    });
  }

  get description(): string {
    return this.standIn ? 'the stand-in' : "Google's emulator";
  }

  get env(): Record<string, string> {
    return { PUBSUB_EMULATOR_HOST: this.host, PUBSUB_PROJECT_ID: this.projectId };
  }

  /** With `topic`, a further subscription to that topic. */
  async createFeed(options: CreateSubscriptionOptions = {}, topic?: string): Promise<Feed> {
    const feed = new Feed(this, topic ?? freshName('topic'), freshName('subscription'));
    if (topic === undefined) await this.client.createTopic(feed.topic);
    await this.client.createSubscription(feed.topic, feed.subscription, options);
    return feed;
  }

  async stop(): Promise<void> {
    await Promise.all([this.client.close(), this.subscriberClient.close()]);
    await this.end();
  }
}

export async function startStandIn(options?: LeaseOptions): Promise<PubSubServer<StandIn>> {
  const standIn = await StandIn.start(options);
  return new PubSubServer(standIn.host, standIn, () => standIn.stop());
}

/** The emulator's jar, where it and Java are installed. `gcloud` is not run: it contacts Google. */
export function findEmulator(): string | undefined {
  const gcloud = onPath('gcloud');
  if (gcloud === undefined || onPath('java') === undefined) return undefined;
  const lib = join(realpathSync(gcloud), '../../platform/pubsub-emulator/lib');
  const jar = existsSync(lib) ? readdirSync(lib).find((file) => file.endsWith('.jar')) : undefined;
  return jar && join(lib, jar);
}

export const NO_EMULATOR =
  "Google's Pub/Sub emulator is not installed. It needs Java, `gcloud` on PATH and " +
  '`gcloud components install pubsub-emulator`.';

export async function startEmulator(): Promise<PubSubServer<undefined>> {
  const jar = findEmulator();
  if (jar === undefined) throw new Error(NO_EMULATOR);
  const port = await freePort();
  // These halve its start-up time on a small machine.
  const java = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-XX:-UsePerfData'];
  const server = new Server({
    program: 'java',
    args: [
      ...java,
      `-Djava.io.tmpdir=${tempDir('emulator')}`,
      '-jar',
      jar,
      `--host=${LOOPBACK}`,
      `--port=${port}`,
    ],
    answers: () => isListening(port),
  });
  await server.restart();
  return new PubSubServer(`${LOOPBACK}:${port}`, undefined, () => server.kill());
}

/** The emulator where it is installed, else the stand-in. TEST_PUBSUB names one of the two. */
export async function startPubSub({ quiet = false } = {}): Promise<PubSubServer> {
  const choice = process.env.TEST_PUBSUB || (findEmulator() ? 'emulator' : 'stand-in');
  if (choice !== 'emulator' && choice !== 'stand-in') {
    throw new Error(`TEST_PUBSUB is "${choice}". Set it to emulator or stand-in, or unset it.`);
  }
  const server = await (choice === 'emulator' ? startEmulator() : startStandIn());
  if (!quiet) process.stderr.write(`Pub/Sub is ${server.description}, at ${server.host}\n`);
  return server;
}
