import { backoffMs, ThrottledLog } from '#common';
import type { Fault } from '#readings';
import type { HeldMessage } from './held-message';
import type { DeadLetters, Delivery } from './ports';
import type { Room } from './room';
import type { Surroundings } from './shard';
import { type Outcome, OUTCOMES } from './stats';

/** A prompt nack would bring the message straight back. */
const RETURN_DELAY_MS = 3000;
const MOST_DELAYED_RETURNS = 10_000;

const ALL_SKIPPED =
  'Messages are skipped and acked, and none has been stored yet. If that is not meant, check MESSAGE_MAPPING_FILE or LINE_PROTOCOL_MEASUREMENT with `sluice decode`';

/** The one place where messages are acked and nacked. */
export class Settlement {
  readonly outcomes = Object.fromEntries(OUTCOMES.map((outcome) => [outcome, 0])) as Record<
    Outcome,
    number
  >;
  deadLettersInFlight = 0;
  private readonly failing = new Map<HeldMessage, string>();
  private readonly timers = new Set<() => void>();
  private readonly throttledLog: ThrottledLog;
  private returns: Delivery[] = [];
  private closed = false;

  constructor(
    private readonly room: Room,
    private readonly deadLetters: DeadLetters,
    private readonly around: Surroundings,
  ) {
    this.throttledLog = new ThrottledLog(around.log, around.clock);
  }

  get deadLetterProblem(): string | undefined {
    return this.failing.values().next().value;
  }

  settle(message: HeldMessage, outcome: Outcome): void {
    if (this.closed || message.state === 'settled') return;
    message.state = 'settled';
    this.room.leave(message);
    switch (outcome) {
      case 'returned':
        this.turnAway(message.lease);
        return;
      case 'stored':
        this.around.observer?.stored(
          message.lane,
          this.around.clock.wallMs() - message.delivery.publishTimeMs,
        );
        break;
      case 'skipped':
        if (this.outcomes.stored === 0) this.throttledLog.warn('skipped', {}, ALL_SKIPPED);
        break;
      case 'empty':
      case 'discarded':
      case 'spilled':
      case 'dead-lettered':
    }
    this.outcomes[outcome]++;
    message.lease.ack();
  }

  /** Sends back a delivery for which there is no room. Meanwhile it costs no more than its id. */
  turnAway(delivery: Delivery): void {
    this.outcomes.returned++;
    delivery.dropBody();
    if (this.returns.length >= MOST_DELAYED_RETURNS) {
      // It comes back by itself when its lease runs out.
      delivery.abandon();
    } else if (this.returns.push(delivery) === 1) {
      this.later(RETURN_DELAY_MS, () => this.nackReturns());
    }
  }

  /** Holds the message, and tries again, until the dead letter is safe. */
  deadLetter(message: HeldMessage, faults: readonly Fault[], partlyStored: boolean): void {
    const attempt = async (failures: number): Promise<void> => {
      this.deadLettersInFlight++;
      try {
        await this.deadLetters.send(message.delivery, faults, partlyStored);
        this.failing.delete(message);
        this.reportDeadLetter(message, faults[0]);
        this.settle(message, 'dead-lettered');
      } catch (error) {
        const problem = (error as Error).message;
        this.failing.set(message, problem);
        this.throttledLog.warn(
          'unwritten',
          {},
          `Holding a dead letter that was not saved: ${problem}`,
        );
        this.later(backoffMs(failures + 1, this.around.random), () => void attempt(failures + 1));
      }
      this.deadLettersInFlight--;
    };
    void attempt(0);
  }

  /**
   * Nacks all that is still held, so that another worker need not wait for the leases. But a write
   * that may yet land must not come after that worker's, so then the leases are left to run out.
   */
  close(writesMayLand: boolean): void {
    if (this.closed) return;
    this.closed = true;
    for (const cancel of this.timers) cancel();
    this.nackReturns();
    for (const message of this.room.all()) {
      this.room.leave(message);
      this.outcomes.returned++;
      if (writesMayLand) message.lease.abandon();
      else message.lease.nack();
    }
  }

  private reportDeadLetter({ delivery }: HeldMessage, fault: Fault): void {
    this.around.observer?.deadLettered(fault, delivery.id);
    this.throttledLog.warn(fault.reason, { ...fault, messageId: delivery.id }, 'Dead-lettered');
  }

  private nackReturns(): void {
    for (const delivery of this.returns) delivery.nack();
    this.returns = [];
  }

  private later(delayMs: number, run: () => void): void {
    if (this.closed) return;
    const cancel = this.around.clock.after(delayMs, () => {
      this.timers.delete(cancel);
      run();
    });
    this.timers.add(cancel);
  }
}
