import type { Lane } from '#leaky-bucket';
import type { Layout, Run } from '#readings';
import { Capacity, sizeOf } from './capacity';
import type { HeldMessage } from './held-message';
import { bytesToWatch, Overtaking } from './overtaking';
import type { Source } from './ports';
import { type Place, Queue } from './queue';
import { WaitingLine } from './waiting-line';

/** The memory that one subscription's waiting messages may take besides their bodies. */
const MOST_WAITING_BYTES = 16 * 1024 * 1024;

/**
 * Decides when a message may enter the bucket. Messages are decoded in the order of receipt. One
 * that finds its lane full waits undecoded, since a small compressed body can hold a great many
 * points, and the messages behind it may pass.
 */
export class Admission {
  /** Once this is set, for a shutdown, no waiting message is admitted. */
  closed = false;
  readonly capacity: Capacity;
  /** With a journal there is none, since the versions decide which reading wins. */
  readonly overtaking: Overtaking | undefined;
  /** The messages that wait for their turn to be decoded. */
  readonly arrivals: Record<Source, Queue> = { main: new Queue(), backfill: new Queue() };
  private readonly waiting: Record<Lane, WaitingLine> = {
    live: new WaitingLine(),
    backfill: new WaitingLine(),
  };
  private readonly bytesBySource: Record<Source, number> = { main: 0, backfill: 0 };

  constructor(capacityPoints: number, layout: Layout) {
    this.capacity = new Capacity(capacityPoints);
    this.overtaking = layout.journal ? undefined : new Overtaking(layout.fields.length);
  }

  get someoneWaits(): boolean {
    return !this.waiting.live.isEmpty || !this.waiting.backfill.isEmpty;
  }

  get waitingBytes(): number {
    return this.bytesBySource.main + this.bytesBySource.backfill;
  }

  /** Tells whether a message could enter the bucket now, passing no one who should go first. */
  isOpenTo(message: HeldMessage): boolean {
    return this.waiting[message.lane].wouldBeFirst(message) && this.capacity.fits(message);
  }

  /**
   * Lets later arrivals pass a message, and watches for those that overtake its readings. If that
   * would take too much memory, the message keeps its turn instead, and its subscription waits.
   */
  stepAside(message: HeldMessage, runs: readonly Run[], turn: Place): void {
    const { mapped, delivery } = message;
    const { source } = delivery;
    const mappedBytes = mapped && mapped !== delivery && 'data' in mapped ? mapped.data.length : 0;
    const bytes = mappedBytes + (this.overtaking ? bytesToWatch(runs) : 0);
    const affordable = this.bytesBySource[source] + bytes <= MOST_WAITING_BYTES;
    message.waitingBytes = affordable ? bytes : mappedBytes;
    this.bytesBySource[source] += message.waitingBytes;
    if (!affordable) return;
    this.overtaking?.watch(message, runs);
    this.arrivals[source].leave(turn);
  }

  /** Undoes `stepAside`, and cancels in the runs the readings that were overtaken meanwhile. */
  stepBack(message: HeldMessage, runs: readonly Run[]): void {
    this.overtaking?.unwatch(message, runs);
    this.bytesBySource[message.delivery.source] -= message.waitingBytes;
    message.waitingBytes = 0;
  }

  /**
   * Waits until the message is first in its lane and fits, or until it is withdrawn. `enter` is then
   * called before any other message can take the room.
   */
  async waitForRoom(message: HeldMessage, enter: () => void): Promise<void> {
    const line = this.waiting[message.lane];
    const place = line.join(message);
    message.step = 'waiting';
    const mayEnter = (): boolean =>
      !this.closed &&
      !message.spillInFlight &&
      line.first === message &&
      this.capacity.fits(message);
    while (!message.withdrawn && !mayEnter()) await message.sleep();
    line.leave(place);
    if (!message.withdrawn) enter();
    line.first?.wake();
  }

  /**
   * Lets waiting messages into a backfill lane that is full of messages which cannot be spilled. All
   * that overdraw, among `claimants`, together stay within the size of one small job.
   */
  overdraw(waiting: readonly HeldMessage[], claimants: readonly HeldMessage[]): void {
    const { smallJob } = this.capacity;
    const size = sizeOf(claimants.filter(({ overdraws }) => overdraws));
    for (const message of waiting) {
      size.points += message.points;
      size.bytes += message.decodedBytes;
      if (size.points > smallJob.points || size.bytes > smallJob.bytes) break;
      message.overdraws = true;
    }
    this.waiting.backfill.first?.wake();
  }

  /** Gives a message's room back, and wakes whoever may be waiting for it. */
  release(message: HeldMessage): void {
    this.capacity.release(message);
    message.runs = undefined;
    this.waiting.live.first?.wake();
    this.waiting.backfill.first?.wake();
  }
}
