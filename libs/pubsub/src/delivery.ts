import type { Message } from '@google-cloud/pubsub';
import type { Delivery, Source } from '#pipeline';
import { unwrap } from './envelope';
import { isExactlyOnce, queueAck } from './internals';

/** The stream that a delivery came on. */
export interface Origin {
  readonly source: Source;
  forget(message: Message): void;
  ackExactlyOnce(message: Message): void;
}

const NO_BODY = Buffer.alloc(0);

export class StreamDelivery implements Delivery {
  readonly id: string;
  readonly source: Source;
  readonly attributes: Delivery['attributes'];
  readonly publishTimeMs: number;
  readonly sentAtMs: number;
  readonly spilled: boolean;

  constructor(
    private readonly message: Message,
    private readonly origin: Origin,
  ) {
    const original = unwrap(message.attributes);
    this.id = message.id;
    this.source = origin.source;
    this.attributes = original?.attributes ?? message.attributes;
    this.sentAtMs = message.publishTime.getTime();
    this.publishTimeMs = original?.publishTimeMs ?? this.sentAtMs;
    this.spilled = original?.spilled ?? false;

    // A body is a view of the whole response, so one held message would keep all its neighbours.
    const { data } = message;
    if (data.length === 0) message.data = NO_BODY;
    else if (data.buffer.byteLength > 2 * data.length + Buffer.poolSize) {
      message.data = Buffer.from(data);
    }
  }

  get data(): Buffer {
    return this.message.data;
  }

  ack(): void {
    if (isExactlyOnce(this.message)) this.origin.ackExactlyOnce(this.message);
    else queueAck(this.message);
  }

  nack(): void {
    this.message.nack();
  }

  abandon(): void {
    this.origin.forget(this.message);
  }

  /** The client counts flow control by the length it noted on receipt, so that is unaffected. */
  dropBody(): void {
    this.message.data = NO_BODY;
  }
}
