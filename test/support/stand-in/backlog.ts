import type { Message } from './types';

/** A message in one subscription. */
export class Entry {
  deliveries = 0;
  /** One more than its nacks and lapsed leases, as a dead-letter policy counts. */
  attempt = 1;
  state: 'waiting' | 'leased' | 'acked' = 'waiting';
  /** Whether a place in the queue already stands for it. */
  queued = false;

  constructor(
    readonly message: Message,
    readonly key: OrderingKey | undefined,
  ) {}
}

class OrderingKey {
  /** In order, from the first that is not acked. */
  readonly entries = new Set<Entry>();
  leased = 0;
  queued = false;
}

class Queue<T> {
  private back: T[] = [];
  private front: T[] = [];

  push(item: T): void {
    this.back.push(item);
  }

  shift(): T | undefined {
    if (this.front.length === 0) [this.front, this.back] = [this.back.reverse(), this.front];
    return this.front.pop();
  }
}

/** The unacked messages of a subscription, and which of them may be delivered next. */
export class Backlog {
  readonly entries = new Map<string, Entry>();
  private readonly keys = new Map<string, OrderingKey>();
  private readonly fresh = new Queue<Entry | OrderingKey>();
  /** Served first, so that a redelivery does not wait behind a long backlog. */
  private readonly returned = new Queue<Entry | OrderingKey>();

  add(message: Message, ordered: boolean): void {
    if (this.entries.has(message.messageId)) return;
    let key = this.keys.get(message.orderingKey);
    if (ordered && message.orderingKey !== '' && !key) {
      this.keys.set(message.orderingKey, (key = new OrderingKey()));
    }
    const entry = new Entry(message, key);
    this.entries.set(message.messageId, entry);
    key?.entries.add(entry);
    this.enqueue(entry, this.fresh);
  }

  /** Leases entries to `take` for as long as there is room. A key has one batch out at a time. */
  lease(hasRoom: () => boolean, take: (entry: Entry) => void): void {
    while (hasRoom()) {
      const next = this.returned.shift() ?? this.fresh.shift();
      if (!next) return;
      next.queued = false;
      for (const entry of next instanceof Entry ? [next] : next.entries) {
        if (!hasRoom()) return;
        if (entry.state !== 'waiting') continue;
        entry.state = 'leased';
        if (entry.key) entry.key.leased++;
        take(entry);
      }
    }
  }

  /** Returns all that go back: with an ordering key, every later message does, even if acked. */
  giveBack(entry: Entry): Entry[] {
    const sent = [];
    for (const other of entry.key?.entries ?? [entry]) {
      if (other.deliveries === 0) break;
      if (other === entry || sent.length > 0) sent.push(other);
    }
    for (const other of sent) {
      if (other.key && other.state === 'leased') other.key.leased--;
      other.state = 'waiting';
      this.entries.set(other.message.messageId, other);
    }
    this.enqueue(entry, this.returned);
    return sent;
  }

  remove(entry: Entry): void {
    const { key, message } = entry;
    if (key && entry.state === 'leased') key.leased--;
    entry.state = 'acked';
    this.entries.delete(message.messageId);
    if (!key) return;
    for (const first of key.entries) {
      if (first.state !== 'acked') break;
      key.entries.delete(first);
    }
    if (key.entries.size === 0) this.keys.delete(message.orderingKey);
    else this.enqueue(entry, this.fresh);
  }

  private enqueue(entry: Entry, queue: Queue<Entry | OrderingKey>): void {
    const item = entry.key ?? entry;
    if (item.queued || (entry.key && entry.key.leased > 0)) return;
    item.queued = true;
    queue.push(item);
  }
}
