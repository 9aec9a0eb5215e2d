import type { Delivery, Source } from '#pipeline';
import { unwrap } from './envelope';
import type { Lease } from './leases';
import type { PubsubMessage } from './stream';

const NO_BODY = Buffer.alloc(0);
const NO_ATTRIBUTES = Object.freeze({});

function millisecondsOf(time: PubsubMessage['publishTime']): number {
  const seconds = time?.seconds ?? 0;
  const whole = typeof seconds === 'object' ? seconds.toNumber() : Number(seconds);
  return whole * 1000 + Math.floor((time?.nanos ?? 0) / 1e6);
}

/** A message that is held under a lease from the moment this is made. */
export class StreamDelivery implements Delivery {
  readonly id: string;
  data: Buffer;
  readonly attributes: Delivery['attributes'];
  readonly publishTimeMs: number;
  readonly sentAtMs: number;
  readonly spilled: boolean;
  /** What it counts for in flow control: its body and attributes as they arrived. */
  readonly bytes: number;
  private readonly index: number;

  constructor(
    ackId: string,
    message: PubsubMessage,
    readonly source: Source,
    private readonly lease: Lease,
  ) {
    const { attributes } = message;
    const original = unwrap(attributes);
    this.id = message.messageId;
    // A body is a view of the whole response, so without a copy it would keep all its neighbours.
    this.data = Buffer.from(message.data as Buffer);
    this.sentAtMs = millisecondsOf(message.publishTime);
    this.publishTimeMs = original?.publishTimeMs ?? this.sentAtMs;
    this.spilled = original?.spilled ?? false;

    let bytes = this.data.length;
    for (const key in attributes) {
      bytes += Buffer.byteLength(key) + Buffer.byteLength(attributes[key]);
    }
    this.bytes = bytes;
    // Most messages have no attributes, and then share one empty object.
    this.attributes =
      bytes > this.data.length ? (original?.attributes ?? attributes) : NO_ATTRIBUTES;
    this.index = lease.hold(ackId, bytes);
  }

  ack(): void {
    this.lease.settle(this.index, this.bytes, 'ack');
  }

  nack(): void {
    this.lease.settle(this.index, this.bytes, 'nack');
  }

  abandon(): void {
    this.lease.settle(this.index, this.bytes, 'abandon');
  }

  postpone(): void {
    this.lease.settle(this.index, this.bytes, 'postpone');
  }

  dropBody(): void {
    // A body that was held for a while would wait for a full collection. Moving its memory to a new
    // object has it freed by the next small one. A small body shares its memory, and is left alone.
    const buffer = this.data.buffer as ArrayBuffer;
    const hasOwnMemory = this.data.length > 0 && this.data.length === buffer.byteLength;
    if (hasOwnMemory) structuredClone(buffer, { transfer: [buffer] });
    this.data = NO_BODY;
  }
}
