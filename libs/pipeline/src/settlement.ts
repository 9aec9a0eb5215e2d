import { setMaxListeners } from 'node:events';
import { backoffMs, sleep, ThrottledLog } from '#common';
import type { Fault } from '#readings';
import type { Context } from './context';
import type { HeldMessage } from './held-message';
import type { HeldMessages } from './held-messages';
import type { DeadLetters } from './ports';
import { type Outcome, OUTCOMES } from './stats';

/** Dead letters that cannot be saved are held up to this share of the flow control. */
const UNSAVED_SHARE = 0.25;
/**
 * Only this many are held if nothing of them was stored. That leaves the room to those that are
 * partly stored, which would be written again if they came back, perhaps over a correction.
 */
const MOST_WHOLLY_BAD = 100;
/** A postponed message is back within ten minutes, and shows then whether the problem remains. */
const PROBLEM_LASTS_MS = 11 * 60_000;

const ALL_SKIPPED =
  'Messages are skipped and acked, and none has been stored yet. If that is not meant, check MESSAGE_MAPPING_FILE or LINE_PROTOCOL_MEASUREMENT with `sluice decode`';

/** The one place where messages are dead-lettered, acked and nacked. */
export class Settlement {
  readonly outcomes = Object.fromEntries(OUTCOMES.map((outcome) => [outcome, 0])) as Record<
    Outcome,
    number
  >;
  deadLettersInFlight = 0;
  private readonly unsaved = new Set<HeldMessage>();
  private unsavedBytes = 0;
  private lastFailure: { problem: string; atMs: number } | undefined;
  private readonly closer = new AbortController();
  private readonly log: ThrottledLog;

  constructor(
    private readonly held: HeldMessages,
    private readonly deadLetters: DeadLetters,
    private readonly context: Context,
  ) {
    this.log = new ThrottledLog(context.log, context.clock);
    setMaxListeners(0, this.closer.signal);
  }

  get deadLetterProblem(): string | undefined {
    const sinceMs = this.context.clock.monotonicMs() - (this.lastFailure?.atMs ?? -Infinity);
    return sinceMs < PROBLEM_LASTS_MS ? this.lastFailure?.problem : undefined;
  }

  /**
   * Tries until the dead letter is safe. If too many are being held for that already, it gives the
   * message back to Pub/Sub for later, so that bad messages never crowd out good ones.
   */
  async deadLetter(message: HeldMessage, faults: readonly Fault[]): Promise<Outcome> {
    const { clock, random } = this.context;
    for (let failures = 1; !(await this.tryToSave(message, faults)); failures++) {
      if (failures === 1 && !this.holdUnsaved(message)) return 'returned';
      try {
        await sleep(clock, backoffMs(failures, random), this.closer.signal);
      } catch {
        return 'returned';
      }
    }
    if (this.unsaved.delete(message)) this.unsavedBytes -= message.delivery.data.length;
    if (this.unsaved.size === 0) this.lastFailure = undefined;
    const messageId = message.delivery.id;
    // A body that cannot be read names no device, but its attribute may.
    const deviceId = faults[0].deviceId ?? message.delivery.attributes.deviceId;
    const fault = { ...faults[0], deviceId };
    this.context.observer?.deadLettered(fault, messageId);
    this.log.warn(fault.reason, { ...fault, messageId }, 'Dead-lettered');
    return 'dead-lettered';
  }

  /** Does nothing for a message that a shutdown has given back already. */
  settle(message: HeldMessage, outcome: Outcome): void {
    if (!this.held.remove(message)) return;
    if (outcome === 'stored') {
      const { observer, clock } = this.context;
      observer?.stored(message.lane, Math.max(0, clock.wallMs() - message.queuedAtMs));
    } else if (outcome === 'skipped' && this.outcomes.stored === 0) {
      this.log.warn('skipped', {}, ALL_SKIPPED);
    }
    this.outcomes[outcome]++;
    if (outcome === 'returned') message.lease.postpone();
    else message.lease.ack();
  }

  /**
   * Nacks all that is still held, so that another worker need not wait for the leases. If a write
   * may yet land, it must not come after that worker's, so then the leases are left to run out.
   */
  close(writesMayLand: boolean): void {
    this.closer.abort();
    for (const message of this.held.all()) {
      this.held.remove(message);
      this.outcomes.returned++;
      if (writesMayLand) message.lease.abandon();
      else message.lease.nack();
    }
  }

  private async tryToSave(message: HeldMessage, faults: readonly Fault[]): Promise<boolean> {
    this.deadLettersInFlight++;
    try {
      await this.deadLetters.send(message.delivery, faults, message.points > 0);
      return true;
    } catch (error) {
      const problem = (error as Error).message;
      this.lastFailure = { problem, atMs: this.context.clock.monotonicMs() };
      this.log.warn(
        'unsaved',
        {},
        `A dead letter was not saved, and will be tried again: ${problem}`,
      );
      return false;
    } finally {
      this.deadLettersInFlight--;
    }
  }

  /** Returns false if there is no room to hold it. */
  private holdUnsaved(message: HeldMessage): boolean {
    const { maxMessages, maxBytes } = this.held.flow;
    const most = Math.min(
      maxMessages * UNSAVED_SHARE,
      message.points > 0 ? Infinity : MOST_WHOLLY_BAD,
    );
    const bytes = this.unsavedBytes + message.delivery.data.length;
    if (this.unsaved.size + 1 > most || bytes > maxBytes * UNSAVED_SHARE) return false;
    this.unsaved.add(message);
    this.unsavedBytes = bytes;
    return true;
  }
}
