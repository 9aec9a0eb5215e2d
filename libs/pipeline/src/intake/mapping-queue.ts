import { type Decoder, isLargerThan, type MappingLane } from '#readings';
import type { Context } from '../model/context';
import type { HeldMessage } from '../model/held-message';
import type { HeldMessages } from '../model/held-messages';
import type { AttributeSampler } from './attribute-sampler';

/** A larger body is taken for backfill, since only its mapping could tell. */
const LARGEST_LIVE_BYTES = 16 * 1024;
/** A live batch waits this long to fill, since each costs as much CPU time as several messages do. */
const LINGER_MS = 50;
const BATCH = { messages: 500, bytes: 512 * 1024 };
/** A subscription's messages are not mapped while its results that wait for room take this much. */
const MOST_RESULT_BYTES = 16 * 1024 * 1024;
const BLOCKED_POLL_MS = 100;

export interface MappingLinks {
  readonly decoder: () => Decoder;
  readonly mayDecode: (message: HeldMessage) => boolean;
  readonly next: (message: HeldMessage) => void;
}

/** Messages that are mapped in the order of their receipt. They stay in it until they have a result. */
interface Line {
  readonly lane: MappingLane;
  readonly messages: HeldMessage[];
  bodyBytes: number;
}

const lineOf = (lane: MappingLane): Line => ({ lane, messages: [], bodyBytes: 0 });
const oldestMs = ({ messages }: Line): number => messages.at(0)?.receivedAtMs ?? Infinity;

/** Maps messages in batches. Each lane has its own thread, so live messages pass known backfill. */
export class MappingQueue {
  private readonly live = lineOf('live');
  /** Each subscription has its own, so that one whose results must wait does not stop the other. */
  private readonly backfill = { main: lineOf('backfill'), backfill: lineOf('backfill') };
  private readonly isBusy = { live: false, backfill: false };
  private count = 0;
  private timer: { atMs: number; cancel: () => void } | undefined;
  private stopped = false;

  constructor(
    private readonly held: HeldMessages,
    private readonly sampler: AttributeSampler,
    private readonly context: Context,
    private readonly links: MappingLinks,
  ) {}

  /** The share of the main subscription's flow control that is used by backfill yet to be mapped. */
  get backfillShare(): number {
    const { messages, bodyBytes } = this.backfill.main;
    return this.held.shareOf({ messages: messages.length, bytes: bodyBytes });
  }

  /** When a reload removes the mapping, new messages still queue behind those that are here. */
  laneFor({ lane, delivery }: HeldMessage): MappingLane | undefined {
    if (this.count === 0 && !this.links.decoder().reshape) return undefined;
    return lane === 'live' && !isLargerThan(delivery, LARGEST_LIVE_BYTES) ? 'live' : 'backfill';
  }

  add(message: HeldMessage): void {
    const { source, data } = message.delivery;
    const line = message.mappingLane === 'live' ? this.live : this.backfill[source];
    message.step = 'mapping';
    line.messages.push(message);
    line.bodyBytes += data.length;
    this.count++;
    this.wakeAt(this.dueAtMs(line));
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancel();
  }

  private dueAtMs(line: Line): number {
    const lingers = line === this.live && line.messages.length < BATCH.messages;
    return lingers ? oldestMs(line) + LINGER_MS : 0;
  }

  /** Batches start from a timer alone, so the last one's results are decoded and freed before. */
  private wakeAt(atMs: number): void {
    if (this.stopped || (this.timer && this.timer.atMs <= atMs)) return;
    const { clock } = this.context;
    this.timer?.cancel();
    const cancel = clock.after(Math.max(0, atMs - clock.monotonicMs()), () => {
      this.timer = undefined;
      const { main, backfill } = this.backfill;
      const inTurn = oldestMs(main) < oldestMs(backfill) ? [main, backfill] : [backfill, main];
      for (const line of [this.live, ...inTurn]) this.startBatch(line);
    });
    this.timer = { atMs, cancel };
  }

  private startBatch(line: Line): void {
    if (line.messages.length === 0 || this.isBusy[line.lane]) return;
    const nowMs = this.context.clock.monotonicMs();
    const dueAtMs = this.dueAtMs(line);
    const batch = dueAtMs <= nowMs ? this.nextBatch(line) : [];
    if (batch.length > 0) this.map(line, batch).catch(this.context.onFatal);
    else this.wakeAt(dueAtMs > nowMs ? dueAtMs : nowMs + BLOCKED_POLL_MS);
  }

  /** Gives the first messages of a line, as far as there is memory for them. */
  private nextBatch({ messages }: Line): HeldMessage[] {
    const batch: HeldMessage[] = [];
    let bytes = 0;
    for (const message of messages) {
      const { source, data } = message.delivery;
      const hasMemory =
        this.held.mappedBytes[source] < MOST_RESULT_BYTES && this.links.mayDecode(message);
      if (!hasMemory && !message.isWithdrawn) break;
      batch.push(message);
      bytes += data.length;
      if (batch.length === BATCH.messages || bytes >= BATCH.bytes) break;
    }
    return batch;
  }

  private async map(line: Line, batch: readonly HeldMessage[]): Promise<void> {
    for (const message of batch) message.mapped = this.sampler.skip(message.delivery);
    const isDone = ({ mapped, isWithdrawn }: HeldMessage): boolean => !!mapped || isWithdrawn;
    const toMap = batch.filter((message) => !isDone(message));
    const deliveries = toMap.map(({ delivery }) => delivery);
    this.isBusy[line.lane] = true;
    const results = (await this.links.decoder().reshape?.(deliveries, line.lane)) ?? deliveries;
    this.isBusy[line.lane] = false;

    // A thread may answer for only the first messages, and the rest then stay in the line.
    const answered =
      results.length < toMap.length ? batch.indexOf(toMap[results.length]) : batch.length;
    results.forEach((result, index) => {
      if (!toMap[index].isWithdrawn) this.held.setMapped(toMap[index], result);
    });
    for (const message of line.messages.splice(0, answered)) {
      line.bodyBytes -= message.delivery.data.length;
      this.count--;
      if (!message.isWithdrawn) this.links.next(message);
    }
    this.wakeAt(0);
  }
}
