import type { Decoded } from '#readings';
import type { Context } from '../model/context';
import { type Divert, HeldMessage } from '../model/held-message';
import type { HeldMessages } from '../model/held-messages';
import type { Delivery, Jobs } from '../model/ports';
import { AttributeSampler } from './attribute-sampler';
import { type MappingLinks, MappingQueue } from './mapping-queue';

export interface IntakeLinks extends MappingLinks {
  readonly divert: Divert;
  readonly withdraw: (messages: readonly HeldMessage[]) => void;
}

/** The first stage. It holds a message, gives it its job, and has it mapped if there is a mapping. */
export class Intake {
  readonly mapping: MappingQueue;
  /** Copies of messages that were already held. */
  redeliveries = 0;
  /** Messages that came during the shutdown, and were given back at once. */
  turnedAway = 0;
  lastMessageAtMs: number;
  private readonly sampler: AttributeSampler;
  private stopped = false;

  constructor(
    private readonly held: HeldMessages,
    private readonly jobs: Jobs | undefined,
    samplePercent: number | undefined,
    private readonly context: Context,
    private readonly links: IntakeLinks,
  ) {
    this.lastMessageAtMs = context.clock.monotonicMs();
    this.sampler = new AttributeSampler(samplePercent, context.log);
    this.mapping = new MappingQueue(held, this.sampler, context, links);
    jobs?.onCancellation(() => this.cancel(held.all()));
  }

  receive(delivery: Delivery): void {
    this.lastMessageAtMs = this.context.clock.monotonicMs();
    const held = this.held.find(delivery);
    if (held) {
      this.redeliveries++;
      held.renewLease(delivery);
    } else if (this.stopped) {
      this.turnedAway++;
      delivery.nack();
    } else {
      this.hold(new HeldMessage(delivery, this.lastMessageAtMs));
    }
  }

  checkSampling(message: HeldMessage, decoded: Decoded): void {
    if (message.mapped) this.sampler.check(message.delivery, decoded);
  }

  stop(): void {
    this.stopped = true;
    this.mapping.stop();
  }

  /** A job is known by the attributes alone, so a cancelled job's message is never read. */
  private hold(message: HeldMessage): void {
    this.held.add(message);
    message.jobId = this.jobs?.idOf(message.delivery);
    if (message.jobId !== undefined || message.lane === 'backfill') {
      this.held.moveToBackfill(message);
    }
    const lookup = message.jobId === undefined ? undefined : this.jobs?.lookup;
    if (lookup) lookup.then(() => this.route(message)).catch(this.context.onFatal);
    else this.route(message);
  }

  private route(message: HeldMessage): void {
    if (message.jobId !== undefined) this.cancel([message]);
    if (message.isWithdrawn) return;
    message.points = message.job?.latestPoints ?? 0;
    message.mappingLane = this.mapping.laneFor(message);
    if (!this.links.divert(message, this.pass)) this.pass(message);
  }

  private readonly pass = (message: HeldMessage): void => {
    if (message.mappingLane) this.mapping.add(message);
    else this.links.next(message);
  };

  /** Withdraws those of the messages whose job is cancelled, unless all their points have left. */
  private cancel(messages: readonly HeldMessage[]): void {
    if (this.stopped) return;
    const cancelled = messages.filter(({ jobId, isWithdrawn, step, runs }) => {
      if (jobId === undefined || isWithdrawn || !this.jobs?.isCancelled(jobId)) return false;
      if (step === 'writing') return runs.some(({ taken, points }) => taken < points);
      return step !== 'settling';
    });
    for (const message of cancelled) {
      message.outcome = 'cancelled';
      if (message.runs.every(({ taken }) => taken === 0)) message.faults = undefined;
    }
    // The spiller ends a message that it has in hand, so that it and its copy are not both counted.
    if (cancelled.length > 0) this.links.withdraw(cancelled.filter((each) => !each.isBeingSpilled));
  }
}
