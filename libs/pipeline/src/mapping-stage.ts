import {
  type Decoded,
  type Decoder,
  isLargerThan,
  type MappingLane,
  type RawMessage,
  type Run,
} from '#readings';
import type { Context } from './context';
import type { HeldMessage } from './held-message';
import { cancelPassed, Passers } from './passers';
import type { FlowControl } from './ports';
import type { Spiller } from './spiller';

/** A larger body is taken for backfill, since only its mapping could tell. */
const LARGEST_LIVE_BYTES = 16 * 1024;
/** A batch waits this long to fill, since each costs as much CPU time as several messages do. */
const LINGER_MS = 50;
const BATCH = { messages: 500, bytes: 512 * 1024 };
/** A line maps no more while its results that wait to be decoded take this much memory. */
const MOST_RESULT_BYTES = 1024 * 1024;
const MOST_PASSER_BYTES = 32 * 1024 * 1024;
/** Unmapped backfill is spilled once it uses this share of the main subscription's flow control. */
const UNMAPPED_FLOW_SHARE = 0.25;
const BLOCKED_POLL_MS = 500;

/** What the stage asks of the pipeline. Each answer may change from one moment to the next. */
export interface MappingRules {
  readonly decoder: () => Decoder;
  readonly flow: () => FlowControl;
  readonly mayDecode: (message: HeldMessage) => boolean;
  readonly spillsUnread: (message: HeldMessage) => boolean;
  /** Tells whether a message is kept out of the spillway although its line is crowded. */
  readonly staysUnread: (message: HeldMessage) => boolean;
  /** Gives the final result of a message that need not be mapped. */
  readonly skip: (message: RawMessage) => Decoded | undefined;
  /** A journal's versions decide which reading wins, so with one the order does not matter. */
  readonly keepsOrder: boolean;
}

interface Entry {
  readonly message: HeldMessage;
  readonly line: Line;
  /** Entries are numbered in the order of their receipt, across the lines. */
  readonly sequence: number;
  readonly dueAtMs: number;
  state: 'looking-up' | 'waiting' | 'mapped' | 'to-spill' | 'not-to-map';
  resultBytes: number;
}

/** Messages that are mapped and released in the order of their receipt. */
class Line {
  /** Those that have no result yet, of which the first `batchLength` are being mapped. */
  unmapped: Entry[] = [];
  batchLength = 0;
  /** Those that have not been decoded yet, with or without a result. */
  readonly entries = new Map<HeldMessage, Entry>();
  bodyBytes = 0;
  resultBytes = 0;

  constructor(readonly lane: MappingLane) {}

  get oldestSequence(): number {
    return this.entries.values().next().value?.sequence ?? Infinity;
  }
}

/**
 * Maps messages in batches before their turn to be decoded. Live messages pass known backfill, and
 * nothing else passes. What passed a message cancels its readings of the same minutes.
 */
export class MappingStage {
  private readonly live = new Line('live');
  /** Each subscription has its own, so that one whose results must wait does not stop the other. */
  private readonly backfill = { main: new Line('backfill'), backfill: new Line('backfill') };
  private readonly lines = [this.live, this.backfill.main, this.backfill.backfill];
  private readonly passers = new Passers();
  /** A message that waits for room is decoded again, by when its passers have been forgotten. */
  private readonly passedBy = new WeakMap<HeldMessage, Run[][]>();
  private timer: { atMs: number; cancel: () => void } | undefined;
  private received = 0;
  private stopped = false;

  constructor(
    private readonly rules: MappingRules,
    private readonly spiller: Spiller | undefined,
    private readonly context: Context,
  ) {}

  /** When a reload removes the mapping, new messages still queue behind those that are here. */
  get isNeeded(): boolean {
    return (
      this.rules.decoder().reshape !== undefined ||
      this.lines.some(({ entries }) => entries.size > 0)
    );
  }

  /** Resolves once `message.mapped` is set or the message is withdrawn. `leave` must follow. */
  async map(message: HeldMessage, lookup: Promise<void> | undefined): Promise<void> {
    let entry = this.enter(message);
    if (lookup) {
      entry.state = 'looking-up';
      await lookup;
      entry.state = 'waiting';
    }
    // A recursion would resolve a tick late, behind the later messages of the same batch.
    for (;;) {
      const { line } = entry;
      if (line === this.backfill.main) {
        this.releasesUnmapped(entry, this.isCrowded(line) && !this.rules.staysUnread(message));
      }
      this.wakeAt(line.unmapped.length >= BATCH.messages ? 0 : entry.dueAtMs);
      while (entry.state === 'waiting' && !message.cancelled) await message.sleep();
      if (entry.state !== 'to-spill') return;
      // Later messages pass meanwhile, so one that could not be spilled counts as received anew.
      this.leave(message);
      await this.spiller?.spill(message);
      if (message.withdrawn) return;
      entry = this.enter(message);
    }
  }

  /** Keeps two versions of a minute in order. Call it each time that a message is decoded. */
  decoded(message: HeldMessage, { runs, heldBytes }: Decoded): void {
    if (!this.rules.keepsOrder || message.mapped === undefined) return;
    const entry = this.entryOf(message);
    if (entry?.line === this.live) {
      const { main, backfill } = this.backfill;
      if (main.entries.size + backfill.entries.size > 0) {
        this.passers.add(entry.sequence, runs, heldBytes);
      }
      return;
    }
    if (entry) this.passedBy.set(message, this.passers.of(entry.sequence, runs));
    const passers = this.passedBy.get(message);
    if (passers) cancelPassed(runs, passers);
  }

  /** Call this once a message has been decoded, or never will be. */
  leave(message: HeldMessage): void {
    const entry = this.entryOf(message);
    if (!entry) return;
    const { line } = entry;
    const index = entry.state === 'mapped' ? -1 : line.unmapped.lastIndexOf(entry);
    if (index >= line.batchLength) line.unmapped.splice(index, 1);
    entry.state = 'not-to-map';
    line.entries.delete(message);
    line.bodyBytes -= message.delivery.data.length;
    line.resultBytes -= entry.resultBytes;
    this.wakeAt(0);
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancel();
  }

  private enter(message: HeldMessage): Entry {
    const { lane, delivery } = message;
    const isLive = lane === 'live' && !isLargerThan(delivery, LARGEST_LIVE_BYTES);
    const line = isLive ? this.live : this.backfill[delivery.source];
    const dueAtMs = this.context.clock.monotonicMs() + (isLive ? LINGER_MS : 0);
    const sequence = this.received++;
    const entry: Entry = { message, line, sequence, dueAtMs, state: 'waiting', resultBytes: 0 };
    line.unmapped.push(entry);
    line.entries.set(message, entry);
    line.bodyBytes += delivery.data.length;
    return entry;
  }

  private entryOf(message: HeldMessage): Entry | undefined {
    const { entries } = this.backfill[message.delivery.source];
    return this.live.entries.get(message) ?? entries.get(message);
  }

  private isCrowded({ entries, bodyBytes }: Line): boolean {
    const { maxMessages, maxBytes } = this.rules.flow();
    const share = Math.max(entries.size / maxMessages, bodyBytes / maxBytes);
    return entries.size > 1 && share > UNMAPPED_FLOW_SHARE;
  }

  /** Batches start from a timer alone, so the last one's results are decoded and freed before. */
  private wakeAt(atMs: number): void {
    if (this.stopped || (this.timer && this.timer.atMs <= atMs)) return;
    const { clock } = this.context;
    this.timer?.cancel();
    const cancel = clock.after(Math.max(0, atMs - clock.monotonicMs()), () => {
      this.timer = undefined;
      this.advance();
    });
    this.timer = { atMs, cancel };
  }

  private advance(): void {
    const { live } = this;
    const { main, backfill } = this.backfill;
    const [oldestOnMain, oldestOnBackfill] = [main.oldestSequence, backfill.oldestSequence];
    const isFull = (): boolean => this.passers.bytes > MOST_PASSER_BYTES;
    // Two subscriptions have no order between them, so the other's is kept only while that is cheap.
    this.passers.forgetUntil(
      (sequence) => sequence > oldestOnMain || (sequence > oldestOnBackfill && !isFull()),
    );
    this.start(live, isFull() ? oldestOnMain : Infinity);
    const oldestLive = live.unmapped.at(0)?.sequence ?? Infinity;
    const nextOf = ({ unmapped }: Line): number => unmapped.at(0)?.sequence ?? Infinity;
    const inOrder = nextOf(main) < nextOf(backfill) ? [main, backfill] : [backfill, main];
    for (const line of inOrder) this.start(line, oldestLive);
  }

  /** Starts a batch of the messages that were received before a certain one, if it is time. */
  private start(line: Line, before: number): void {
    const { unmapped, lane } = line;
    const isBusy = this.lines.some((each) => each.lane === lane && each.batchLength > 0);
    if (unmapped.length === 0 || isBusy || line.resultBytes > MOST_RESULT_BYTES) return;
    const nowMs = this.context.clock.monotonicMs();
    if (unmapped.length < BATCH.messages && unmapped[0].dueAtMs > nowMs) {
      this.wakeAt(unmapped[0].dueAtMs);
      return;
    }
    const batch: Entry[] = [];
    let [seen, bytes] = [0, 0];
    for (; seen < unmapped.length && batch.length < BATCH.messages && bytes < BATCH.bytes; seen++) {
      const entry = unmapped[seen];
      if (entry.sequence > before || entry.state === 'looking-up') break;
      if (entry.state !== 'waiting') continue;
      const isBlocked = !this.rules.mayDecode(entry.message);
      if (this.releasesUnmapped(entry, isBlocked)) continue;
      if (isBlocked) {
        this.wakeAt(nowMs + BLOCKED_POLL_MS);
        break;
      }
      batch.push(entry);
      bytes += entry.message.delivery.data.length;
    }
    line.unmapped = batch.concat(unmapped.slice(seen));
    if (batch.length > 0) this.run(line, batch).catch(this.context.onFatal);
  }

  /** Lets go of a message that needs no mapping, or that should be spilled instead. */
  private releasesUnmapped(entry: Entry, isInTheWay: boolean): boolean {
    const { message } = entry;
    const spills =
      this.spiller?.accepts(message) && (isInTheWay || this.rules.spillsUnread(message));
    message.mapped = this.rules.skip(message.delivery);
    if (message.mapped || message.cancelled) entry.state = 'not-to-map';
    else if (spills) entry.state = 'to-spill';
    else return false;
    message.wake();
    return true;
  }

  private async run(line: Line, batch: readonly Entry[]): Promise<void> {
    const deliveries = batch.map(({ message }) => message.delivery);
    line.batchLength = batch.length;
    const results = (await this.rules.decoder().reshape?.(deliveries, line.lane)) ?? deliveries;
    line.batchLength = 0;
    line.unmapped.splice(0, results.length);
    results.forEach((result, index) => {
      const entry = batch[index];
      const { message } = entry;
      if (entry.state !== 'waiting') return;
      message.mapped = result;
      entry.state = 'mapped';
      entry.resultBytes = 'data' in result && result !== message.delivery ? result.data.length : 0;
      line.resultBytes += entry.resultBytes;
      message.wake();
    });
    this.wakeAt(0);
  }
}
