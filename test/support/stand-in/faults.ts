import { status } from '@grpc/grpc-js';

/** Each RPC that the stand-in serves, with the permission that it takes. */
export const PERMISSIONS = {
  createTopic: 'pubsub.topics.create',
  getTopic: 'pubsub.topics.get',
  listTopics: 'pubsub.topics.list',
  listTopicSubscriptions: 'pubsub.topics.get',
  updateTopic: 'pubsub.topics.update',
  deleteTopic: 'pubsub.topics.delete',
  publish: 'pubsub.topics.publish',
  createSubscription: 'pubsub.subscriptions.create',
  getSubscription: 'pubsub.subscriptions.get',
  listSubscriptions: 'pubsub.subscriptions.list',
  updateSubscription: 'pubsub.subscriptions.update',
  deleteSubscription: 'pubsub.subscriptions.delete',
  pull: 'pubsub.subscriptions.consume',
  streamingPull: 'pubsub.subscriptions.consume',
  acknowledge: 'pubsub.subscriptions.consume',
  modifyAckDeadline: 'pubsub.subscriptions.consume',
  testIamPermissions: '',
} as const;

export type Rpc = keyof typeof PERMISSIONS;

export interface FaultOptions {
  /** A short or full topic or subscription name. Unset, the fault applies to all. */
  readonly resource?: string;
  /** Unset, it lasts until it is cleared. */
  readonly times?: number;
}

export class Fault {
  /** How many calls it has failed. */
  hits = 0;
  private cleared = false;

  constructor(
    readonly rpcs: readonly Rpc[],
    readonly code: status,
    private readonly options: FaultOptions,
  ) {}

  get details(): string {
    return this.code === status.PERMISSION_DENIED
      ? 'User not authorized to perform this action.'
      : `Injected ${status[this.code]}.`;
  }

  appliesTo(name: string): boolean {
    const { resource = name, times = Infinity } = this.options;
    return !this.cleared && this.hits < times && `/${name}`.endsWith(`/${resource}`);
  }

  clear(): void {
    this.cleared = true;
  }
}
