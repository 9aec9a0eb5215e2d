import type { Duplex } from 'node:stream';
import type { ClientConfig, protos, PubSub, v1 } from '@google-cloud/pubsub';
import { SluiceError } from '#common';
import type { Settings } from '#config';
import { Status } from './errors';
import { google } from './google';

export type SubscriberApi = InstanceType<typeof v1.SubscriberClient>;

/** Google's client, with the generated one that it does not expose. Closing it closes both. */
export interface Client extends PubSub {
  subscriberApi(): Promise<SubscriberApi>;
}

function newClient(options: ClientConfig): Client {
  const library = google();
  let generated: Promise<SubscriberApi> | undefined;
  return new (class extends library.PubSub {
    subscriberApi(): Promise<SubscriberApi> {
      return (generated ??= this.getClientConfig().then(
        (config) => new library.v1.SubscriberClient(config as SubscriberApiOptions),
      ));
    }

    override async close(): Promise<void> {
      await Promise.all([super.close(), generated?.then((api) => api.close())]);
    }
  })(options);
}

type SubscriberApiOptions = ConstructorParameters<typeof v1.SubscriberClient>[0];

export type StreamCall = Duplex & { cancel(): void };

/** The part of a gRPC client that Sluice uses. The generated client's `initialize` gives one. */
export interface Channel {
  waitForReady(deadlineMs: number, done: (error?: Error) => void): void;
  makeBidiStreamRequest(
    method: string,
    encode: (request: object) => Buffer,
    decode: (bytes: Buffer) => object,
    options: object,
  ): StreamCall;
}

/** The part of a gRPC call that an interceptor sees and Sluice uses. */
interface InterceptedCall {
  start(metadata: { set(key: string, value: string): void }, listener: unknown): void;
}

/**
 * Call options that add the header by which the service routes a stream. An interceptor does it,
 * because Google's client does not export the class that holds headers.
 */
export function routedTo(subscription: string): object {
  const intercept = (options: unknown, next: (options: unknown) => InterceptedCall): object => {
    const call = next(options);
    const start = call.start.bind(call);
    call.start = (metadata, listener): void => {
      metadata.set('x-goog-request-params', `subscription=${encodeURIComponent(subscription)}`);
      start(metadata, listener);
    };
    return call;
  };
  return { interceptors: [intercept] };
}

export const CLIENT_SETTINGS = [
  'PUBSUB_PROJECT_ID',
  'PUBSUB_EMULATOR_HOST',
  'PUBSUB_API_ENDPOINT',
  'GOOGLE_APPLICATION_CREDENTIALS',
] as const;

export type ClientSettings = Pick<Settings, 'PUBSUB_PROJECT_ID'> &
  Partial<Pick<Settings, (typeof CLIENT_SETTINGS)[number]>>;

/** By default a lost connection is retried every two minutes. */
const RECONNECT = { 'grpc.max_reconnect_backoff_ms': 10_000 };

/**
 * By default a dead connection goes unnoticed for over five minutes. Not for the emulator, which
 * hangs up on a client that pings more often than that.
 */
const KEEPALIVE = { 'grpc.keepalive_time_ms': 30_000, 'grpc.keepalive_timeout_ms': 10_000 };

/** Connects on first use. The settings are passed on because they may come from a `.env` file. */
export function createClient(settings: ClientSettings): Client {
  const common = { projectId: settings.PUBSUB_PROJECT_ID, ...RECONNECT };
  if (settings.PUBSUB_EMULATOR_HOST === undefined) {
    // The options that name a file are deprecated, and client 6 prints a warning for them.
    const file = settings.GOOGLE_APPLICATION_CREDENTIALS;
    if (file !== undefined) process.env.GOOGLE_APPLICATION_CREDENTIALS = file;
    // Left to guess, the client takes an endpoint outside googleapis.com for an emulator, and then
    // uses neither TLS nor credentials.
    const apiEndpoint = settings.PUBSUB_API_ENDPOINT;
    const endpoint = apiEndpoint === undefined ? {} : { apiEndpoint, emulatorMode: false };
    return newClient({ ...common, ...KEEPALIVE, ...endpoint });
  }
  return newClient({
    ...common,
    apiEndpoint: settings.PUBSUB_EMULATOR_HOST,
    emulatorMode: true,
    // Left unset, client 5 looks for credentials and a metadata server just to learn this.
    universeDomain: 'googleapis.com',
  });
}

/**
 * Await this before the first request. Without credentials the client fails in a promise that
 * nobody can catch, which ends the process.
 */
export async function signIn(client: Client): Promise<void> {
  if (client.isEmulator) return;
  try {
    await client.auth.getClient();
  } catch (cause) {
    // A parser's error may quote the file, which holds a private key, so it is not passed on.
    const { name, message } = cause as Error;
    const file = process.env.GOOGLE_APPLICATION_CREDENTIALS ?? 'the file';
    const why = name === 'SyntaxError' ? `${file} is not a credentials file in JSON` : message;
    throw new SluiceError(
      'bad-settings',
      `no usable Google credentials (${why}); set GOOGLE_APPLICATION_CREDENTIALS to a credentials file, or PUBSUB_EMULATOR_HOST for the emulator`,
    );
  }
}

/** Resolves once the connection that subscriptions use is up. It makes no request. */
export async function openChannel(client: Client, timeoutMs: number): Promise<Channel> {
  await signIn(client);
  const api = await client.subscriberApi();
  const channel = (await api.initialize()) as unknown as Channel;
  return new Promise((resolve, reject) => {
    channel.waitForReady(Date.now() + timeoutMs, (cause) => {
      const { apiEndpoint = 'pubsub.googleapis.com' } = client.options;
      const error = new Error(`no connection to ${apiEndpoint}`, { cause });
      if (cause) reject(Object.assign(error, { code: Status.unavailable }));
      else resolve(channel);
    });
  });
}

/** The generated client, once its connection is up. */
export async function connect(client: Client, timeoutMs: number): Promise<SubscriberApi> {
  await openChannel(client, timeoutMs);
  return client.subscriberApi();
}

/** Reads a subscription's settings, with one attempt. */
export async function readSubscription(
  client: Client,
  subscription: string,
  timeoutMs: number,
): Promise<protos.google.pubsub.v1.ISubscription> {
  const api = await client.subscriberApi();
  const [found] = await api.getSubscription({ subscription }, { timeout: timeoutMs, retry: null });
  return found;
}

export function fullName(
  client: Client,
  collection: 'topics' | 'subscriptions',
  name: string,
): string {
  return name.includes('/') ? name : `projects/${client.projectId}/${collection}/${name}`;
}
