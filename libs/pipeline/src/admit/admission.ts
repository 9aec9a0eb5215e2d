import { sleep } from '#common';
import type { Lane } from '#leaky-bucket';
import type { Decoded, Decoder, Decoding } from '#readings';
import type { Context } from '../model/context';
import type { Divert, HeldMessage } from '../model/held-message';
import type { HeldMessages } from '../model/held-messages';
import type { IntakeCounts } from '../model/stats';
import { Capacity } from './capacity';
import { LaneClassifier } from './lanes';
import { WaitingLine } from './waiting-line';
import { Warnings } from './warnings';

export interface AdmissionSettings {
  readonly capacityPoints: number;
  readonly liveWindowMs: number;
  readonly livePointsPerMinute: number;
}

export interface AdmissionLinks {
  readonly decoder: () => Decoder;
  /** Is told when a message is decoded for the first time. */
  readonly onDecoded: (message: HeldMessage, decoded: Decoded) => void;
  readonly divert: Divert;
  readonly onWaiting: () => void;
  readonly next: (message: HeldMessage, decoded: Decoded) => void;
}

type OnDecoded = (message: HeldMessage, decoded: Decoded) => void;

/**
 * The second stage. It decodes a message, chooses its lane, and lets it into the bucket when there
 * is room. A message that must wait is decoded again later, since its readings can far outweigh its
 * body. It holds up only the later messages of its own lane and job.
 */
export class Admission {
  readonly capacity: Capacity;
  readonly warnings: Warnings;
  readonly counts: IntakeCounts = {
    pointsIn: { live: 0, backfill: 0 },
    gaps: 0,
    unsampledReadings: 0,
    tooOldReadings: 0,
    floodMessages: 0,
  };
  private readonly lanes: LaneClassifier;
  private readonly waiting: Record<Lane, WaitingLine> = {
    live: new WaitingLine(),
    backfill: new WaitingLine(),
  };
  /** Large bodies that wait for the memory to decode them. */
  private setAside: HeldMessage[] = [];
  /** While a large message is decoded in steps, the later ones queue here and so keep their order. */
  private behindLarge: HeldMessage[] | undefined;
  private isAdmissionDue = false;
  private stopped = false;

  constructor(
    private readonly held: HeldMessages,
    settings: AdmissionSettings,
    private readonly context: Context,
    private readonly links: AdmissionLinks,
  ) {
    this.capacity = new Capacity(settings.capacityPoints);
    this.lanes = new LaneClassifier(settings.liveWindowMs, settings.livePointsPerMinute);
    this.warnings = new Warnings(context);
  }

  get someoneWaits(): boolean {
    const { live, backfill } = this.waiting;
    return !live.isEmpty || !backfill.isEmpty || this.setAside.length > 0;
  }

  take(message: HeldMessage): void {
    // A shutdown gives back whatever is still held when it ends.
    if (this.stopped) return;
    if (this.behindLarge) {
      this.behindLarge.push(message);
    } else if (this.capacity.mayDecode(message)) {
      this.decode(message, this.open);
    } else {
      message.step = 'set-aside';
      this.setAside.push(message);
    }
  }

  /** Tells whether a message could enter the bucket now, passing no one who should go first. */
  isOpenTo(message: HeldMessage): boolean {
    return this.waiting[message.lane].wouldBeFirst(message) && this.capacity.fits(message);
  }

  /** Gives a message's room to those that wait for it. */
  release(message: HeldMessage): void {
    this.capacity.release(message);
    this.admitSoon();
  }

  /** Call this whenever some spills have ended, even with no message, since the rest may go on. */
  withdraw(messages: readonly HeldMessage[]): void {
    this.admitSoon();
    if (!messages.some(({ step }) => step === 'waiting' || step === 'set-aside')) return;
    this.waiting.live.removeWithdrawn();
    this.waiting.backfill.removeWithdrawn();
    this.setAside = this.setAside.filter(({ isWithdrawn }) => !isWithdrawn);
  }

  stop(): void {
    this.stopped = true;
  }

  private readonly open = (message: HeldMessage, decoded: Decoded): void => {
    message.step = 'decoded';
    message.points = decoded.points;
    message.decodedBytes = decoded.heldBytes;
    this.chooseLane(message, decoded);
    message.job?.see(message.points, decoded.runs);
    this.links.onDecoded(message, decoded);
    if (message.points > 0 && this.links.divert(message, this.wait)) return;
    if (message.points > 0 && !this.isOpenTo(message)) {
      this.wait(message);
    } else {
      this.countIn(message);
      this.admit(message, decoded);
    }
  };

  /** Times are judged by Pub/Sub's clock, so the result is the same whenever this is called. */
  private decode(message: HeldMessage, then: OnDecoded): void {
    const body = message.mapped ?? message.delivery;
    if (!('data' in body)) {
      then(message, body);
      return;
    }
    const decoding = this.links.decoder().decodeInSteps(body, message.delivery.sentAtMs);
    const decoded = decoding.step();
    if (decoded) then(message, decoded);
    else this.decodeRest(message, decoding, then).catch(this.context.onFatal);
  }

  /** Between the steps, the worker goes on writing and answers its health checks. */
  private async decodeRest(
    message: HeldMessage,
    decoding: Decoding,
    then: OnDecoded,
  ): Promise<void> {
    const behind: HeldMessage[] = (this.behindLarge = []);
    let decoded: Decoded | undefined;
    await sleep(this.context.clock, 0);
    while (!decoded && !this.stopped) {
      decoded = decoding.step();
      await sleep(this.context.clock, 0);
    }
    this.behindLarge = undefined;
    if (decoded && !this.stopped && !message.isWithdrawn) then(message, decoded);
    for (const later of behind) if (!later.isWithdrawn) this.take(later);
    this.admitSoon();
  }

  private chooseLane(message: HeldMessage, { runs }: Decoded): void {
    if (message.lane === 'backfill') return;
    const verdict = this.lanes.classify(runs, message.queuedAtMs);
    if (verdict === 'flood') this.counts.floodMessages++;
    if (verdict !== 'live' || this.capacity.isOversize(message)) this.held.moveToBackfill(message);
  }

  private countIn({ lane, points, delivery, job }: HeldMessage): void {
    this.counts.pointsIn[lane] += points;
    if (delivery.spilled) job?.takeBack(points);
  }

  private readonly wait = (message: HeldMessage): void => {
    this.countIn(message);
    message.step = 'waiting';
    this.waiting[message.lane].join(message);
    this.links.onWaiting();
    this.admitSoon();
  };

  private readonly admit = (message: HeldMessage, decoded: Decoded): void => {
    this.counts.gaps += decoded.gaps;
    this.counts.unsampledReadings += decoded.unsampled;
    this.counts.tooOldReadings += decoded.tooOld;
    this.warnings.check(decoded);
    this.held.setMapped(message, undefined);
    this.capacity.take(message);
    this.links.next(message, decoded);
  };

  /** A whole batch of messages ends at once, and all of it is acked before more are decoded. */
  private admitSoon(): void {
    if (this.isAdmissionDue || !this.someoneWaits) return;
    this.isAdmissionDue = true;
    Promise.resolve()
      .then(() => this.admitWaiting())
      .catch(this.context.onFatal);
  }

  private admitWaiting(): void {
    this.isAdmissionDue = false;
    if (this.stopped) return;
    for (const line of [this.waiting.live, this.waiting.backfill]) {
      for (let first = line.first; first && this.capacity.fits(first); first = line.first) {
        if (this.behindLarge) return;
        // It would be written twice if its spill succeeded, but a spillway that hangs must not
        // hold the line up again and again.
        if (first.isBeingSpilled && !first.hasFailedToSpill) break;
        line.leave(first);
        if (!first.isWithdrawn) this.decode(first, this.admit);
      }
    }
    if (this.capacity.holdsOversize || this.behindLarge) return;
    for (const message of this.setAside.splice(0)) {
      if (message.isBeingSpilled) this.setAside.push(message);
      else if (!message.isWithdrawn) this.take(message);
    }
  }
}
