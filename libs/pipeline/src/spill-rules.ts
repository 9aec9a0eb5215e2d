import type { Admission } from './admission';
import type { HeldMessage } from './held-message';
import type { HeldMessages } from './held-messages';
import type { Job } from './job';
import type { Shard } from './shard';
import type { Spiller } from './spiller';

/** Backfill may use this share of the main subscription's flow control. The rest is for live data. */
const BACKFILL_FLOW_SHARE = 0.5;
/** Every job looks small until it is mapped, so one that holds more than this share is not trusted. */
const UNREAD_JOB_FLOW_SHARE = 0.25;

/**
 * Decides which messages go to the spillway. That is one queue, so a small job must stay out of it:
 * it claims room instead, and the largest job's messages are spilled to make that room.
 */
export class SpillRules {
  constructor(
    private readonly shards: ReadonlyMap<string, Shard>,
    private readonly held: HeldMessages,
    private readonly admission: Admission,
    private readonly spiller: Spiller,
  ) {}

  /** A large job's attribute is enough to go by, which saves mapping and decoding it twice. */
  spillsUnread(message: HeldMessage): boolean {
    const { job } = message;
    if (!job || message.mapped || !this.spiller.accepts(message) || this.isSmall(job)) return false;
    // Its size is not known yet, so it is judged as if it had that of the job's latest message.
    message.points = job.latestPoints;
    const spills = this.holdsUpLive(message);
    message.points = 0;
    return spills;
  }

  /** A small job's message waits for its mapping, however many of another job's are before it. */
  staysUnread({ job }: HeldMessage): boolean {
    return (
      job !== undefined &&
      this.isSmall(job) &&
      this.held.shareUsedByJobs((each) => each === job) <= UNREAD_JOB_FLOW_SHARE &&
      this.smallJobsMayHoldMore()
    );
  }

  /** Judges a message that has just been decoded. One of a small job is made to claim room. */
  spillsOnArrival(message: HeldMessage): boolean {
    if (message.points === 0 || !this.spiller.accepts(message)) return false;
    if (this.isStranded(message)) return true;
    if (!this.holdsUpLive(message)) return false;
    message.claimsRoom = this.mayClaimRoom(message);
    return !message.claimsRoom;
  }

  /** Gives the held messages that should be spilled now. */
  toEvacuate(): HeldMessage[] {
    const all = this.held.all();
    return [
      ...new Set([...all.filter((message) => this.mustLeave(message)), ...this.makeRoom(all)]),
    ];
  }

  /** Tells whether holding a message would keep live ones from being pulled. */
  private holdsUpLive(message: HeldMessage): boolean {
    if (message.lane === 'live' || this.admission.capacity.points.backfill === 0) return false;
    return (
      this.held.shareUsed('backfillOnMain') >= BACKFILL_FLOW_SHARE ||
      !this.admission.isOpenTo(message)
    );
  }

  /** Tells whether a message needs a shard that is down. */
  private isStranded({ shards }: HeldMessage): boolean {
    for (const name of shards ?? []) if (this.shards.get(name)?.down) return true;
    return false;
  }

  private isSmall(job: Job): boolean {
    return job.pointsSeen <= this.admission.capacity.smallJob.points;
  }

  /** Live data comes first, so small jobs together get no more of the flow control than backfill does. */
  private smallJobsMayHoldMore(): boolean {
    return this.held.shareUsedByJobs((each) => this.isSmall(each)) < BACKFILL_FLOW_SHARE;
  }

  private mayClaimRoom({ job, decodedBytes }: HeldMessage): boolean {
    const { points, smallJob } = this.admission.capacity;
    return (
      job !== undefined &&
      this.isSmall(job) &&
      decodedBytes <= smallJob.bytes &&
      points.backfill > job.pointsInBucket &&
      this.smallJobsMayHoldMore()
    );
  }

  private mustLeave(message: HeldMessage): boolean {
    const { step, lane, claimsRoom } = message;
    if ((step !== 'waiting' && step !== 'writing') || !this.spiller.accepts(message)) return false;
    // A message that is being spilled blocks its lane, so this is done only while the spillway works.
    const blocksLive =
      step === 'waiting' && lane === 'backfill' && !claimsRoom && !this.spiller.problem;
    return blocksLive || this.isStranded(message);
  }

  /**
   * Gives the messages whose leaving frees the room that is claimed, and the flow control that the
   * claimants took from live data. This alone can spill a message for a second time.
   */
  private makeRoom(all: readonly HeldMessage[]): HeldMessage[] {
    const claimants = all.filter(({ claimsRoom }) => claimsRoom);
    if (claimants.length === 0) return [];
    const waiting = claimants.filter(({ step, overdraws }) => step === 'waiting' && !overdraws);
    const lacking = this.admission.capacity.lackingFor(waiting);
    const lacksRoom = (): boolean =>
      waiting.length > 0 && (lacking.points > 0 || lacking.bytes > 0);
    const { maxMessages, maxBytes } = this.held.flow;
    let flowLacking = this.held.shareUsed('backfillOnMain') - BACKFILL_FLOW_SHARE;

    const leaving: HeldMessage[] = [];
    for (const message of this.displaceable(all, waiting)) {
      const { source, data } = message.delivery;
      if (!lacksRoom() && (source !== 'main' || flowLacking <= 0)) continue;
      leaving.push(message);
      lacking.points -= message.points;
      lacking.bytes -= message.decodedBytes;
      if (source === 'main') flowLacking -= Math.max(1 / maxMessages, data.length / maxBytes);
    }
    if (lacksRoom()) this.admission.overdraw(waiting, claimants);
    return leaving;
  }

  /** The largest job's come first. Among them, a first spill is preferred, and then the newest. */
  private displaceable(
    all: readonly HeldMessage[],
    waiting: readonly HeldMessage[],
  ): HeldMessage[] {
    const claiming = new Set(waiting.map(({ job }) => job));
    const sizeOf = ({ job }: HeldMessage): number => job?.pointsInBucket ?? 0;
    const isOnMain = ({ delivery }: HeldMessage): number => Number(delivery.source === 'main');
    return all
      .filter(({ job }) => job && !this.isSmall(job) && !claiming.has(job))
      .filter((each) => each.step === 'writing' && !each.started && this.spiller.acceptsAgain(each))
      .sort(
        (a, b) => sizeOf(b) - sizeOf(a) || isOnMain(b) - isOnMain(a) || b.sequence - a.sequence,
      );
  }
}
