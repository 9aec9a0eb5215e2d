import { ThrottledLog } from '#common';
import type { Context } from '../model/context';
import type { HeldMessage } from '../model/held-message';
import type { HeldMessages } from '../model/held-messages';
import type { DeadLetters, Jobs } from '../model/ports';
import { type Outcome, OUTCOMES } from '../model/stats';
import { DeadLettering } from './dead-lettering';

const ALL_SKIPPED =
  'Messages are skipped and acked, and none has been stored yet. If that is not meant, check MESSAGE_MAPPING_FILE or LINE_PROTOCOL_MEASUREMENT with `sluice decode`';

/** The last stage. It dead-letters a message that has faults, counts it in its job, and acks it. */
export class Settlement {
  readonly outcomes = Object.fromEntries(OUTCOMES.map((outcome) => [outcome, 0])) as Record<
    Outcome,
    number
  >;
  private readonly deadLettering: DeadLettering;
  private readonly log: ThrottledLog;
  private awaitingReport = 0;

  constructor(
    private readonly held: HeldMessages,
    deadLetters: DeadLetters,
    private readonly jobs: Jobs | undefined,
    private readonly context: Context,
  ) {
    this.deadLettering = new DeadLettering(held, deadLetters, context);
    this.log = new ThrottledLog(context.log, context.clock);
  }

  get isBusy(): boolean {
    return this.deadLettering.inFlight + this.awaitingReport > 0;
  }

  get deadLetterProblem(): string | undefined {
    return this.deadLettering.problem;
  }

  take(message: HeldMessage): void {
    message.startSettling();
    const { faults, outcome } = message;
    if (!faults || outcome === 'spilled') {
      this.count(message, outcome);
      return;
    }
    this.deadLettering
      .save(message, faults)
      .then((result) => this.count(message, result))
      .catch(this.context.onFatal);
  }

  /**
   * Nacks all that is still held, so that another worker need not wait for the leases. If a write
   * may yet land, it must not come after that worker's, so then the leases are left to run out. The
   * messages then also stay counted as held in their jobs, which shows that rollups may be missing.
   */
  close(writesMayLand: boolean): void {
    this.deadLettering.close();
    for (const message of this.held.all()) {
      const { job, step, shareWritten, lease } = message;
      if (!writesMayLand && step !== 'settling') job?.count('returned', shareWritten);
      if (job && message.delivery.spilled) job.pointsInSpillway += message.points;
      message.startSettling();
      this.held.remove(message);
      this.outcomes.returned++;
      if (writesMayLand) lease.abandon();
      else lease.nack();
    }
  }

  /**
   * A named job's message is reported before it is acked. So a crash can make the counts run ahead
   * but not fall behind, which would keep the job from ever being done.
   */
  private count(message: HeldMessage, outcome: Outcome): void {
    message.job?.count(outcome, message.shareWritten);
    const isProgress = outcome !== 'spilled' && outcome !== 'returned' && outcome !== 'cancelled';
    if (!this.jobs || message.jobId === undefined || !isProgress) {
      this.ack(message, outcome);
      return;
    }
    this.awaitingReport++;
    this.jobs
      .report()
      .then(() => {
        this.awaitingReport--;
        this.ack(message, outcome);
      })
      .catch(this.context.onFatal);
  }

  /** Does nothing for a message that a shutdown has given back already. */
  private ack(message: HeldMessage, outcome: Outcome): void {
    if (!this.held.remove(message)) return;
    if (outcome === 'stored') {
      const { observer, clock } = this.context;
      observer?.stored(message.lane, Math.max(0, clock.wallMs() - message.queuedAtMs));
      // A spill that has not succeeded may still be sending the body.
      if (!message.isBeingSpilled && !message.hasFailedToSpill) message.delivery.dropBody();
    } else if (outcome === 'skipped' && this.outcomes.stored === 0) {
      this.log.warn('skipped', {}, ALL_SKIPPED);
    }
    this.outcomes[outcome]++;
    if (outcome === 'returned') message.lease.postpone();
    else message.lease.ack();
  }
}
