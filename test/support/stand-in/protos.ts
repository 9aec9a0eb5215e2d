import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Metadata, type ServiceDefinition, status } from '@grpc/grpc-js';
import { fromJSON, type MessageTypeDefinition } from '@grpc/proto-loader';

// The protos are the installed client's own, so the stand-in speaks whichever version is in use.
const client = require.resolve('@google-cloud/pubsub');
const gax = createRequire(client).resolve('google-gax');

function load(mainFile: string, name: string) {
  const text = readFileSync(join(dirname(mainFile), '../protos', name), 'utf8');
  return fromJSON(JSON.parse(text), { longs: Number, enums: String, defaults: true });
}

export function loadServices() {
  const pubsub = load(client, 'protos.json');
  return {
    publisher: pubsub['google.pubsub.v1.Publisher'] as ServiceDefinition,
    subscriber: pubsub['google.pubsub.v1.Subscriber'] as ServiceDefinition,
    iam: load(gax, 'iam_service.json')['google.iam.v1.IAMPolicy'] as ServiceDefinition,
  };
}

export class RpcError extends Error {
  constructor(
    readonly code: status,
    readonly details: string,
    readonly metadata = new Metadata(),
  ) {
    super(details);
  }
}

export const invalid = (details: string) => new RpcError(status.INVALID_ARGUMENT, details);

let statusTypes: ReturnType<typeof load> | undefined;

export interface ErrorInfo {
  readonly reason: string;
  readonly domain: string;
  readonly metadata: Readonly<Record<string, string>>;
}

/** An error with a `google.rpc.ErrorInfo`, in the trailer where Google's services put it. */
export function errorWithInfo(code: status, message: string, info: ErrorInfo): RpcError {
  const types = (statusTypes ??= load(gax, 'status.json'));
  const encode = (type: string, value: object) =>
    (types[type] as MessageTypeDefinition<object, object>).serialize(value);
  const value = encode('google.rpc.ErrorInfo', info);
  const details = [{ type_url: 'type.googleapis.com/google.rpc.ErrorInfo', value }];
  const error = new RpcError(code, message);
  const body = encode('google.rpc.Status', { code, message, details });
  error.metadata.set('grpc-status-details-bin', Buffer.from(body));
  return error;
}

/** With exactly-once delivery, the service names each ack id that it did not take. */
export function ackFailure(ackIds: readonly string[]): RpcError {
  return errorWithInfo(status.INVALID_ARGUMENT, 'Some ack ids have expired.', {
    reason: 'EXACTLY_ONCE_ACKID_FAILURE',
    domain: 'pubsub.googleapis.com',
    metadata: Object.fromEntries(ackIds.map((id) => [id, 'PERMANENT_FAILURE_INVALID_ACK_ID'])),
  });
}
