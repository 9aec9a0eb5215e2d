import { setMaxListeners } from 'node:events';
import { backoffMs, sleep, ThrottledLog } from '#common';
import type { Fault } from '#readings';
import type { Context } from '../model/context';
import type { HeldMessage } from '../model/held-message';
import type { HeldMessages } from '../model/held-messages';
import type { DeadLetters } from '../model/ports';
import type { Outcome } from '../model/stats';

/** Dead letters that cannot be saved are held up to this share of the flow control. */
const UNSAVED_SHARE = 0.25;
/**
 * Only this many are held if nothing of them was stored. That leaves the room to those that are
 * partly stored, which would be written again if they came back.
 */
const MOST_WHOLLY_BAD = 100;
/** A postponed message is back within ten minutes, and shows then whether the problem remains. */
const PROBLEM_LASTS_MS = 11 * 60_000;

/** Saves dead letters, and holds their messages while that fails. */
export class DeadLettering {
  inFlight = 0;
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

  get problem(): string | undefined {
    const sinceMs = this.context.clock.monotonicMs() - (this.lastFailure?.atMs ?? -Infinity);
    return sinceMs < PROBLEM_LASTS_MS ? this.lastFailure?.problem : undefined;
  }

  /**
   * Tries until the dead letter is safe. If too many are being held for that already, it gives the
   * message back to Pub/Sub for later, so that bad messages never crowd out good ones.
   */
  async save(message: HeldMessage, faults: readonly Fault[]): Promise<Outcome> {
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

  /** Ends the waits between tries. */
  close(): void {
    this.closer.abort();
  }

  private async tryToSave(message: HeldMessage, faults: readonly Fault[]): Promise<boolean> {
    this.inFlight++;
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
      this.inFlight--;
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
