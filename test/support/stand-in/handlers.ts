import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Metadata,
  type sendUnaryData,
  status,
  type UntypedServiceImplementation,
} from '@grpc/grpc-js';
import type { Broker } from './broker';
import { type Fault, PERMISSIONS, type Rpc } from './faults';
import {
  checkAckRequest,
  checkDeadline,
  checkPublish,
  checkTopic,
  completeSubscription,
} from './limits';
import { ackFailure, invalid, RpcError } from './protos';
import { endCall, routingOf, type Stream, type StreamCall, type StreamRequest } from './stream';
import type { Subscription } from './subscription';
import type { Draft, SubscriptionConfig, TopicConfig } from './types';

interface Update {
  readonly updateMask: { paths: string[] } | null;
}
type OfTopic = { topic: string };
type OfSubscription = { subscription: string };
type OfProject = { project: string };
type Acks = OfSubscription & { ackIds: string[] };
interface UnaryCall {
  readonly request: Partial<Record<string, string | { name: string }>>;
  readonly cancelled: boolean;
  readonly metadata: Metadata;
}

const IMMUTABLE = ['name', 'topic', 'filter', 'enableMessageOrdering'];
/** How long a unary pull waits for a message before it answers with none. */
const PULL_WAIT_MS = 500;

function updated<T extends object>(current: T, wanted: T, { updateMask }: Update): T {
  if (!updateMask?.paths.length) throw invalid('The update_mask is empty.');
  const next = { ...current };
  for (const path of updateMask.paths) {
    const field = path.split('.')[0].replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
    if (IMMUTABLE.includes(field) || !(field in wanted))
      throw invalid(`${path} cannot be updated.`);
    next[field as keyof T] = wanted[field as keyof T];
  }
  return next;
}

function settle(subscription: Subscription, ackIds: string[], apply: (id: string) => boolean) {
  checkAckRequest(subscription.config.name, ackIds);
  const expired = ackIds.filter((id) => !apply(id));
  if (expired.length > 0 && subscription.config.enableExactlyOnceDelivery)
    throw ackFailure(expired);
}

function unaryHandlers(broker: Broker, faults: readonly Fault[]) {
  const inProject = (project: string, resources: Map<string, { config: TopicConfig }>) =>
    [...resources.values()].map((r) => r.config).filter((c) => c.name.startsWith(`${project}/`));
  return {
    createTopic(config: TopicConfig) {
      broker.createTopic(config);
      return config;
    },
    getTopic: ({ topic }: OfTopic) => broker.topic(topic).config,
    listTopics: ({ project }: OfProject) => ({ topics: inProject(project, broker.topics) }),
    listTopicSubscriptions: ({ topic }: OfTopic) => ({
      subscriptions: [...broker.topic(topic).subscriptions].map(({ config }) => config.name),
    }),
    updateTopic(request: Update & { topic: TopicConfig }) {
      const topic = broker.topic(request.topic.name);
      const config = updated(topic.config, request.topic, request);
      checkTopic(config);
      return (topic.config = config);
    },
    deleteTopic: ({ topic }: OfTopic) => broker.deleteTopic(topic),
    publish({ topic, messages }: OfTopic & { messages: Draft[] }) {
      checkPublish(messages);
      return { messageIds: messages.map((draft) => broker.publish(topic, draft).messageId) };
    },
    createSubscription: (config: SubscriptionConfig) => broker.createSubscription(config).config,
    getSubscription: (request: OfSubscription) => broker.subscription(request.subscription).config,
    listSubscriptions: ({ project }: OfProject) => ({
      subscriptions: inProject(project, broker.subscriptions),
    }),
    updateSubscription(request: Update & { subscription: SubscriptionConfig }) {
      const target = broker.subscription(request.subscription.name);
      target.config = completeSubscription(updated(target.config, request.subscription, request));
      return target.config;
    },
    deleteSubscription: ({ subscription }: OfSubscription) =>
      broker.deleteSubscription(subscription),
    async pull(
      request: OfSubscription & { maxMessages: number; returnImmediately: boolean },
      call: UnaryCall,
    ) {
      if (request.maxMessages <= 0) throw invalid('max_messages must be positive.');
      if (broker.pullable(request.subscription).answersEmpty()) return {};
      const endMs = performance.now() + (request.returnImmediately ? 0 : PULL_WAIT_MS);
      while (!call.cancelled) {
        const receivedMessages = broker
          .subscription(request.subscription)
          .pull(request.maxMessages);
        if (receivedMessages.length > 0 || performance.now() >= endMs) return { receivedMessages };
        await sleep(20);
      }
      return {};
    },
    acknowledge(request: Acks) {
      const subscription = broker.subscription(request.subscription);
      settle(subscription, request.ackIds, (id) => subscription.ack(id));
    },
    modifyAckDeadline({ ackDeadlineSeconds, ...request }: Acks & { ackDeadlineSeconds: number }) {
      checkDeadline(ackDeadlineSeconds, 0);
      const target = broker.subscription(request.subscription);
      settle(target, request.ackIds, (id) => target.modifyDeadline(id, ackDeadlineSeconds));
    },
    testIamPermissions({ resource, permissions }: { resource: string; permissions: string[] }) {
      broker[resource.includes('/topics/') ? 'topic' : 'subscription'](resource);
      const denied: string[] = faults
        .filter((fault) => fault.code === status.PERMISSION_DENIED && fault.appliesTo(resource))
        .flatMap(({ rpcs }) => rpcs.map((rpc) => PERMISSIONS[rpc]));
      return { permissions: permissions.filter((permission) => !denied.includes(permission)) };
    },
  } satisfies Record<Exclude<Rpc, 'streamingPull'>, unknown>;
}

/** The handlers of all three services. `calls` counts each RPC, failed or not. */
export function createHandlers(
  broker: Broker,
  faults: readonly Fault[],
  calls: Record<Rpc, number>,
): UntypedServiceImplementation {
  function admit(rpc: Rpc, resource: string): void {
    calls[rpc]++;
    const fault = faults.find((each) => each.rpcs.includes(rpc) && each.appliesTo(resource));
    if (!fault) return;
    fault.hits++;
    throw fault.error();
  }

  function streamingPull(call: StreamCall): void {
    let subscription: Subscription;
    let stream: Stream | undefined;
    call.on('data', (request: StreamRequest) => {
      try {
        const seconds = request.streamAckDeadlineSeconds;
        if (!stream || seconds !== 0) checkDeadline(seconds, 10);
        if (!stream) {
          admit('streamingPull', request.subscription);
          subscription = broker.pullable(request.subscription);
          stream = subscription.open(call, request);
        } else if (request.protocolVersion || request.maxOutstandingMessages) {
          throw invalid('A field of the first request was sent again.');
        } else if (request.ackIds.length + request.modifyDeadlineAckIds.length === 0) {
          // Version 6 of the client pings with an empty request, and drops a stream that is silent.
          if (stream.answersPings) stream.send([], subscription.config);
        }
        stream.heardAtMs = performance.now();
        if (seconds !== 0) stream.deadlineSeconds = seconds;
        for (const id of request.ackIds) subscription.ack(id);
        for (const [index, id] of request.modifyDeadlineAckIds.entries()) {
          subscription.modifyDeadline(id, request.modifyDeadlineSeconds[index]);
        }
      } catch (error) {
        if (!(error instanceof RpcError)) throw error;
        if (stream) stream.end(error.code, error.details);
        else endCall(call, error.code, error.details, error.metadata);
      }
    });
  }

  const handlers: UntypedServiceImplementation = { streamingPull };
  for (const [rpc, handle] of Object.entries(unaryHandlers(broker, faults))) {
    handlers[rpc] = (call: UnaryCall, reply: sendUnaryData<unknown>) => {
      const { name, resource, subscription, topic, project } = call.request;
      const target = name ?? resource ?? subscription ?? topic ?? project ?? '';
      new Promise((resolve) => {
        const named = typeof target === 'string' ? target : target.name;
        admit(rpc as Rpc, named);
        const routing = routingOf(call.metadata) ?? named;
        if (routing !== named) throw invalid(`A request for ${named} was routed to ${routing}.`);
        resolve(handle(call.request as never, call));
      }).then(
        (response) => reply(null, response ?? {}),
        (error: unknown) => reply(error as RpcError),
      );
    };
  }
  return handlers;
}
