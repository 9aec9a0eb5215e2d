import { type Metadata, type ServerDuplexStream, status } from '@grpc/grpc-js';
import type { Entry } from './backlog';
import { sizeOf } from './limits';
import type { Received, SubscriptionConfig } from './types';

export interface StreamRequest {
  readonly subscription: string;
  readonly ackIds: string[];
  readonly modifyDeadlineAckIds: string[];
  readonly modifyDeadlineSeconds: number[];
  readonly streamAckDeadlineSeconds: number;
  readonly maxOutstandingMessages: number;
  readonly maxOutstandingBytes: number;
  readonly clientId: string;
  readonly protocolVersion: number;
}

export type StreamCall = ServerDuplexStream<StreamRequest, object>;

/** The resource that a call's routing header names, if it has one. */
export function routingOf(metadata: Metadata): string | undefined {
  const header = metadata.get('x-goog-request-params').at(0);
  return header === undefined ? undefined : [...new URLSearchParams(String(header)).values()].at(0);
}

export function endCall(
  call: StreamCall,
  code: status,
  details: string,
  metadata?: Metadata,
): void {
  if (code === status.OK) call.end();
  else call.emit('error', { code, details, metadata });
}

/** One streaming pull. Flow control is per stream, and fixed by its first request. */
export class Stream {
  readonly maxMessages: number;
  readonly maxBytes: number;
  readonly held = new Set<Entry>();
  heldBytes = 0;
  deadlineSeconds: number;
  /** It stays open, but is sent nothing: no message, and no answer to a ping. */
  muted = false;
  readonly clientId: string;
  /** The service answers pings only for a client that asks for this by its protocol version. */
  readonly answersPings: boolean;
  /** The header by which the service would route it. */
  readonly routing: string | undefined;
  /** When the client last sent a request on it. */
  heardAtMs = performance.now();

  constructor(
    private readonly call: StreamCall,
    first: StreamRequest,
    private readonly onClose: (stream: Stream) => void,
  ) {
    this.maxMessages = first.maxOutstandingMessages > 0 ? first.maxOutstandingMessages : Infinity;
    this.maxBytes = first.maxOutstandingBytes > 0 ? first.maxOutstandingBytes : Infinity;
    this.deadlineSeconds = first.streamAckDeadlineSeconds;
    this.clientId = first.clientId;
    this.answersPings = first.protocolVersion >= 1;
    this.routing = routingOf(call.metadata);
    call.once('cancelled', () => onClose(this)).once('end', () => this.end(status.OK));
  }

  get writable(): boolean {
    return !this.muted && !this.call.writableNeedDrain;
  }

  get hasRoom(): boolean {
    return this.held.size < this.maxMessages && this.heldBytes < this.maxBytes;
  }

  hold(entry: Entry): void {
    this.held.add(entry);
    this.heldBytes += sizeOf(entry.message);
  }

  release(entry: Entry): void {
    this.held.delete(entry);
    this.heldBytes -= sizeOf(entry.message);
  }

  send(receivedMessages: Received[], config: SubscriptionConfig): void {
    if (this.muted || this.call.writableEnded) return;
    this.call.write({
      receivedMessages,
      subscriptionProperties: {
        exactlyOnceDeliveryEnabled: config.enableExactlyOnceDelivery,
        messageOrderingEnabled: config.enableMessageOrdering,
      },
    });
  }

  end(code: status, details = `The stream was ended with ${status[code]}.`): void {
    this.onClose(this);
    if (!this.call.writableEnded) endCall(this.call, code, details);
  }
}
