import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { Server, ServerCredentials, status } from '@grpc/grpc-js';
import { freePort, LOOPBACK } from '../ports';
import { Broker } from './broker';
import { Fault, type FaultOptions, LOCKOUTS, PERMISSIONS, type Rpc } from './faults';
import { createHandlers } from './handlers';
import { TICK_MS } from './leases';
import { checkPublish } from './limits';
import { loadServices } from './protos';
import type { Subscription } from './subscription';
import type { Attributes, LeaseOptions, Message, SubscriptionConfig, TopicConfig } from './types';

export const PROJECT_ID = 'sluice-test';

export interface PublishOptions {
  readonly attributes?: Attributes;
  readonly orderingKey?: string;
  readonly publishTimeMs?: number;
}

const NO_ATTRIBUTES: Attributes = Object.freeze({});

/** A Buffer is used as it is, not copied; text is UTF-8; anything else becomes JSON. */
export function bytesOf(body: unknown): Buffer {
  if (Buffer.isBuffer(body)) return body;
  return Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
}

const fullName = (kind: string, name: string): string =>
  name.includes('/') ? name : `projects/${PROJECT_ID}/${kind}/${name}`;

/**
 * Pub/Sub over real gRPC, in this process. Names may be short or full. Faults of delivery are on
 * each `Subscription`; faults of calls and connections are here. Retry policies, retention,
 * expiration, schemas and transforms are stored, but have no effect.
 */
export class StandIn {
  readonly host: string;
  /** Calls received, by RPC. */
  readonly calls = Object.fromEntries(Object.keys(PERMISSIONS).map((rpc) => [rpc, 0])) as Record<
    Rpc,
    number
  >;

  private readonly broker: Broker;
  private readonly faults: Fault[] = [];
  private readonly sockets = new Set<Socket>();
  // A request over the hosted limit has to arrive before it can be refused as the service does.
  private readonly grpc = new Server({ 'grpc.max_receive_message_length': -1 });
  private readonly listener = createServer({ noDelay: true });
  private readonly sweeper: NodeJS.Timeout;

  private constructor(
    private readonly port: number,
    /** May be changed at any time. */
    readonly leaseOptions: LeaseOptions,
  ) {
    this.host = `${LOOPBACK}:${port}`;
    this.broker = new Broker(leaseOptions);
    const handlers = createHandlers(this.broker, this.faults, this.calls);
    for (const service of Object.values(loadServices())) this.grpc.addService(service, handlers);

    // The sockets are ours, so that they can be cut beneath gRPC.
    const injector = this.grpc.createConnectionInjector(ServerCredentials.createInsecure());
    this.listener.on('connection', (socket) => {
      this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
      injector.injectConnection(socket);
    });
    this.sweeper = setInterval(() => {
      for (const subscription of this.broker.subscriptions.values()) subscription.sweep();
    }, TICK_MS).unref();
  }

  static async start(options: LeaseOptions = {}): Promise<StandIn> {
    const standIn = new StandIn(await freePort(), { ...options });
    await standIn.comeBack();
    return standIn;
  }

  createTopic(name: string, config: Partial<TopicConfig> = {}): void {
    this.broker.createTopic({ ...config, name: fullName('topics', name) });
  }

  /** The topic's settings, which may be changed in place. */
  topic(name: string): TopicConfig {
    return this.broker.topic(fullName('topics', name)).config;
  }

  deleteTopic(name: string): void {
    this.broker.deleteTopic(fullName('topics', name));
  }

  detachSubscription(name: string): void {
    this.broker.detachSubscription(fullName('subscriptions', name));
  }

  createSubscription(
    topic: string,
    name: string,
    config: Partial<SubscriptionConfig> = {},
  ): Subscription {
    const names = { name: fullName('subscriptions', name), topic: fullName('topics', topic) };
    return this.broker.createSubscription({ ...config, ...names });
  }

  deleteSubscription(name: string): void {
    this.broker.deleteSubscription(fullName('subscriptions', name));
  }

  subscription(name: string): Subscription {
    return this.broker.subscription(fullName('subscriptions', name));
  }

  /** Publishes with no client and no fault, within the same limits. */
  publish(topic: string, body: unknown, options: PublishOptions = {}): Message {
    const { attributes = NO_ATTRIBUTES, orderingKey = '', publishTimeMs } = options;
    const draft = { data: bytesOf(body), attributes, orderingKey };
    checkPublish([draft]);
    return this.broker.publish(fullName('topics', topic), draft, publishTimeMs);
  }

  /** Fault: these calls fail with this status, until the result is cleared. */
  fail(rpcs: Rpc | Rpc[], code: status, options: FaultOptions = {}): Fault {
    const fault = new Fault([rpcs].flat(), code, options);
    this.faults.push(fault);
    return fault;
  }

  /** Fault: PERMISSION_DENIED. `testIamPermissions` then leaves their permissions out. */
  deny(rpcs: Rpc | Rpc[], options?: FaultOptions): Fault {
    return this.fail(rpcs, status.PERMISSION_DENIED, options);
  }

  /** Fault: every call is denied, with the details that the service gives for this cause. */
  lockOut(cause: keyof typeof LOCKOUTS): Fault {
    return this.deny(Object.keys(PERMISSIONS) as Rpc[], { error: LOCKOUTS[cause] });
  }

  /** Fault: by default with a status that the client does not retry. */
  refusePublishes(topic: string, code = status.PERMISSION_DENIED): Fault {
    return this.fail('publish', code, { resource: topic });
  }

  clearFaults(): void {
    this.faults.length = 0;
  }

  /** Fault: drops every connection, and so every stream, with no goodbye. */
  cutStreams(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  /** Fault: cuts every connection and refuses new ones. Messages are kept. */
  async goDown(): Promise<void> {
    const closed = new Promise((resolve) => this.listener.close(resolve));
    this.cutStreams();
    await closed;
  }

  async comeBack(): Promise<void> {
    await once(this.listener.listen(this.port, LOOPBACK), 'listening');
  }

  async stop(): Promise<void> {
    clearInterval(this.sweeper);
    this.grpc.forceShutdown();
    await this.goDown();
  }
}
