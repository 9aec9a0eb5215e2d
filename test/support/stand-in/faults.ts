import { status } from '@grpc/grpc-js';
import { errorWithInfo, RpcError } from './protos';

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
  /** Makes the error for each call, in place of a plain one with the fault's status. */
  readonly error?: () => RpcError;
}

const SERVICE = 'pubsub.googleapis.com';

/** The service's two kinds of PERMISSION_DENIED that no role can mend. */
export const LOCKOUTS = {
  'missing-scope': () =>
    errorWithInfo(status.PERMISSION_DENIED, 'Request had insufficient authentication scopes.', {
      reason: 'ACCESS_TOKEN_SCOPE_INSUFFICIENT',
      domain: 'googleapis.com',
      metadata: { service: SERVICE },
    }),
  'api-disabled': () =>
    errorWithInfo(
      status.PERMISSION_DENIED,
      'Cloud Pub/Sub API has not been used in project 123456789 before or it is disabled.',
      {
        reason: 'SERVICE_DISABLED',
        domain: 'googleapis.com',
        metadata: { service: SERVICE, consumer: 'projects/123456789' },
      },
    ),
};

export class Fault {
  /** How many calls it has failed. */
  hits = 0;
  private cleared = false;

  constructor(
    readonly rpcs: readonly Rpc[],
    readonly code: status,
    private readonly options: FaultOptions,
  ) {}

  error(): RpcError {
    const details =
      this.code === status.PERMISSION_DENIED
        ? 'User not authorized to perform this action.'
        : `Injected ${status[this.code]}.`;
    return this.options.error?.() ?? new RpcError(this.code, details);
  }

  appliesTo(name: string): boolean {
    const { resource = name, times = Infinity } = this.options;
    return !this.cleared && this.hits < times && `/${name}`.endsWith(`/${resource}`);
  }

  clear(): void {
    this.cleared = true;
  }
}
