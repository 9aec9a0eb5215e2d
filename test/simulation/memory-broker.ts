import type { Clock } from '#common';
import type { Delivery, Source } from '#pipeline';

export interface Publication {
  readonly data: Buffer;
  readonly attributes?: Delivery['attributes'];
  readonly source?: Source;
  readonly publishTimeMs?: number;
  readonly spilled?: boolean;
}

export interface Message extends Required<Publication> {
  /** Its index among the broker's messages. */
  readonly id: string;
  readonly sentAtMs: number;
  deliveries: number;
  acksInFlight: number;
  acked: boolean;
  /** The lease that the broker counts as running. */
  lease: Lease | undefined;
}

export type Ending = 'ack' | 'nack' | 'abandon';

export interface Consumer {
  /** For each source. Infinity is a server that ignores flow control. */
  readonly maxMessages: number;
  /** Deliveries come by this clock, so that a stalled or killed worker does not hear them. */
  readonly clock?: Clock;
  readonly receive: (lease: Lease) => void;
  readonly onEnding?: (lease: Lease, ending: Ending) => void;
}

export interface Stream {
  readonly consumer: Consumer;
  readonly outstanding: Record<Source, number>;
  open: boolean;
}

const NO_BODY = Buffer.alloc(0);

/** One delivery. Ending it twice is a fault of the pipeline's, and throws. */
export class Lease implements Delivery {
  readonly id: string;
  readonly source: Source;
  readonly sentAtMs: number;
  readonly spilled: boolean;
  readonly attributes: Delivery['attributes'];
  readonly publishTimeMs: number;
  data: Buffer;
  ending: Ending | undefined;

  constructor(
    readonly message: Message,
    readonly stream: Stream,
    private readonly tell: (lease: Lease, ending: Ending) => void,
  ) {
    this.id = message.id;
    this.source = message.source;
    this.sentAtMs = message.sentAtMs;
    this.spilled = message.spilled;
    this.attributes = message.attributes;
    this.publishTimeMs = message.publishTimeMs;
    this.data = message.data;
  }

  ack(): void {
    this.end('ack');
  }

  nack(): void {
    this.end('nack');
  }

  abandon(): void {
    this.end('abandon');
  }

  postpone(): void {
    this.end('abandon');
  }

  dropBody(): void {
    this.data = NO_BODY;
  }

  private end(ending: Ending): void {
    if (this.ending) throw new Error(`Message ${this.id} got ${ending} after ${this.ending}`);
    this.ending = ending;
    this.stream.consumer.onEnding?.(this, ending);
    this.tell(this, ending);
  }
}

/** Pub/Sub's two subscriptions. Assign to the public fields to inject faults. */
export class MemoryBroker {
  readonly messages: Message[] = [];
  unacked = 0;
  /** How long a delivery, an ack or a nack is on its way. */
  delayMs: () => number = () => 1;
  /** How long a lease runs on once nobody extends it. */
  lapseMs: () => number = () => 60_000;
  /** An index below `count`: which waiting message goes next, and to which stream. */
  choose: (count: number) => number = () => 0;
  losesAck: (lease: Lease) => boolean = () => false;
  private readonly waiting: Record<Source, Message[]> = { main: [], backfill: [] };
  private readonly streams: Stream[] = [];

  constructor(private readonly clock: Clock) {}

  publish(publication: Publication): Message {
    const message = {
      id: String(this.messages.length),
      data: publication.data,
      attributes: publication.attributes ?? {},
      source: publication.source ?? 'main',
      publishTimeMs: publication.publishTimeMs ?? this.clock.wallMs(),
      sentAtMs: this.clock.wallMs(),
      spilled: publication.spilled ?? false,
      deliveries: 0,
      acksInFlight: 0,
      acked: false,
      lease: undefined,
    };
    this.messages.push(message);
    this.unacked++;
    this.waiting[message.source].push(message);
    this.dispatch(message.source);
    return message;
  }

  /** What a spillway does. */
  spill({ data, attributes, publishTimeMs }: Delivery): Message {
    return this.publish({ data, attributes, publishTimeMs, source: 'backfill', spilled: true });
  }

  connect(consumer: Consumer): Stream {
    const stream = { consumer, outstanding: { main: 0, backfill: 0 }, open: false };
    this.streams.push(stream);
    this.reopen(stream);
    return stream;
  }

  reopen(stream: Stream): void {
    stream.open = true;
    this.dispatch('main');
    this.dispatch('backfill');
  }

  /** The stream's worker is gone, so its leases run out. */
  disconnect(stream: Stream): void {
    stream.open = false;
    this.clock.after(this.lapseMs(), () => this.lapseAll(stream));
  }

  lapseAll(stream: Stream): void {
    const leases = this.messages.flatMap(({ lease }) => (lease?.stream === stream ? [lease] : []));
    for (const lease of leases) this.lapse(lease);
  }

  /** The message is delivered again, and whoever holds this lease is not told. */
  lapse(lease: Lease): void {
    if (lease.message.lease !== lease) return;
    this.waiting[lease.source].push(lease.message);
    this.release(lease);
  }

  private readonly hear = (lease: Lease, ending: Ending): void => {
    const { message } = lease;
    if (ending === 'nack') {
      this.clock.after(this.delayMs(), () => this.lapse(lease));
    } else if (ending === 'abandon' || this.losesAck(lease)) {
      if (message.lease === lease) this.clock.after(this.lapseMs(), () => this.lapse(lease));
    } else {
      message.acksInFlight++;
      this.clock.after(this.delayMs(), () => this.acknowledge(message));
    }
  };

  private acknowledge(message: Message): void {
    message.acksInFlight--;
    if (message.acked) return;
    message.acked = true;
    this.unacked--;
    const waiting = this.waiting[message.source];
    if (message.lease) this.release(message.lease);
    else waiting.splice(waiting.indexOf(message), 1);
  }

  private release({ message, stream, source }: Lease): void {
    message.lease = undefined;
    stream.outstanding[source]--;
    this.dispatch(source);
  }

  private dispatch(source: Source): void {
    const waiting = this.waiting[source];
    while (waiting.length > 0) {
      const ready = this.streams.filter(
        ({ open, outstanding, consumer }) => open && outstanding[source] < consumer.maxMessages,
      );
      if (ready.length === 0) return;
      const stream = ready[this.choose(ready.length)];
      const [message] = waiting.splice(this.choose(waiting.length), 1);
      const lease = new Lease(message, stream, this.hear);
      message.lease = lease;
      message.deliveries++;
      stream.outstanding[source]++;
      (stream.consumer.clock ?? this.clock).after(this.delayMs(), () =>
        stream.consumer.receive(lease),
      );
    }
  }
}
