import { backoffMs, ThrottledLog } from '#common';
import type { Context } from '../model/context';
import type { HeldMessage } from '../model/held-message';
import type { Spillway } from '../model/ports';
import { shouldSpill, type Stages } from './rules';

const REVIEW_INTERVAL_MS = 500;
/** If nothing more is spilled, a failure is reported for this long. */
const PROBLEM_LASTS_MS = 30_000;
/** With no spillway, backfill that uses this share of the flow control may have filled the stream. */
const HOLD_UP_SHARE = 0.7;

const HOLD_UP =
  'Backfill fills the subscription, so live readings wait behind it in Pub/Sub. Run `sluice setup` to make the spillway, which lets them pass';

/** Hands the messages that the rules pick to the spillway, and rests a while after it has failed. */
export class Spiller {
  private inFlight = 0;
  private stopped = false;
  private warnedOfHoldUp = false;
  private cancelReview: (() => void) | undefined;
  private failure: { problem: string; inARow: number; atMs: number; retryAtMs: number } | undefined;
  private readonly log: ThrottledLog;

  constructor(
    private readonly spillway: Spillway | undefined,
    private readonly stages: Stages,
    private readonly context: Context,
    private readonly withdraw: (messages: readonly HeldMessage[]) => void,
  ) {
    this.log = new ThrottledLog(context.log, context.clock);
  }

  get isBusy(): boolean {
    return this.inFlight > 0;
  }

  get problem(): string | undefined {
    if (this.isAbsent) return undefined;
    const sinceMs = this.context.clock.monotonicMs() - (this.failure?.atMs ?? -Infinity);
    const failure = sinceMs < PROBLEM_LASTS_MS ? this.failure?.problem : undefined;
    return this.spillway?.problem ?? failure;
  }

  /** Takes a message on its way between two steps, if it should be spilled. See `Divert`. */
  divert(message: HeldMessage, otherwise: (message: HeldMessage) => void): boolean {
    if (!this.cancelReview) this.reviewSoon();
    if (message.lane === 'backfill') this.warnOfHoldUp();
    if (!shouldSpill(message, this.stages) || !this.isOpen) return false;
    this.spillOr(otherwise, message).catch(this.context.onFatal);
    return true;
  }

  stop(): void {
    this.stopped = true;
    this.cancelReview?.();
  }

  private get isAbsent(): boolean {
    return !this.spillway || this.spillway.absent === true;
  }

  private get isOpen(): boolean {
    if (this.stopped || this.isAbsent || this.spillway?.problem !== undefined) return false;
    return !this.failure || this.context.clock.monotonicMs() >= this.failure.retryAtMs;
  }

  /** The held messages are reviewed at intervals, for as long as there are any. */
  private reviewSoon(): void {
    if (this.stopped || !this.spillway) return;
    this.cancelReview = this.context.clock.after(REVIEW_INTERVAL_MS, () => {
      this.review().then(() => {
        this.cancelReview = undefined;
        if (this.stages.held.count > 0) this.reviewSoon();
      }, this.context.onFatal);
    });
  }

  /** These messages keep their places meanwhile, so one that could not be spilled just goes on. */
  private async review(): Promise<void> {
    if (!this.isOpen) return;
    const leaving = this.stages.held.all().filter((message) => {
      const isPassing = message.step === 'received' || message.step === 'decoded';
      return !isPassing && !message.isWithdrawn && shouldSpill(message, this.stages);
    });
    await Promise.all(leaving.map((message) => this.spill(message)));
    this.withdraw(leaving.filter(({ isWithdrawn }) => isWithdrawn));
  }

  private async spillOr(
    otherwise: (message: HeldMessage) => void,
    message: HeldMessage,
  ): Promise<void> {
    await this.spill(message);
    if (message.isWithdrawn) this.withdraw([message]);
    else otherwise(message);
  }

  /** Marks the message as spilled once its copy is safe. It never rejects. */
  private async spill(message: HeldMessage): Promise<void> {
    const { clock, random } = this.context;
    this.inFlight++;
    message.isBeingSpilled = true;
    try {
      await this.spillway?.spill(message.delivery);
      this.failure = undefined;
      if (message.job) message.job.pointsInSpillway += message.points;
      message.outcome = 'spilled';
    } catch (error) {
      message.hasFailedToSpill = true;
      const problem = (error as Error).message;
      const inARow = (this.failure?.inARow ?? 0) + 1;
      const atMs = clock.monotonicMs();
      this.failure = { problem, inARow, atMs, retryAtMs: atMs + backoffMs(inARow, random) };
      this.log.warn('spill', {}, `Holding a message that could not be spilled: ${problem}`);
    } finally {
      this.inFlight--;
      message.isBeingSpilled = false;
    }
  }

  private warnOfHoldUp(): void {
    if (this.warnedOfHoldUp || !this.isAbsent) return;
    if (this.stages.held.shareUsed('backfillOnMain') < HOLD_UP_SHARE) return;
    this.warnedOfHoldUp = true;
    this.context.log.warn({}, HOLD_UP);
  }
}
