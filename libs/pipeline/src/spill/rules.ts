// Whether a message goes to the spillway is decided here and nowhere else. A message is judged when
// it is received, when it is decoded, and twice a second while it waits or is being written.
import type { Admission } from '../admit/admission';
import type { Intake } from '../intake/intake';
import type { HeldMessage, Step } from '../model/held-message';
import type { HeldMessages } from '../model/held-messages';
import type { Job } from '../model/job';
import type { Writing } from '../write/writing';

/** Backfill may use this share of the main subscription's flow control. The rest is for live data. */
const BACKFILL_FLOW_SHARE = 0.5;
/** Backfill that is yet to be mapped may use this share. */
const UNMAPPED_FLOW_SHARE = 0.25;
/** Small jobs may together use this share, whatever the large ones hold. */
const SMALL_JOBS_FLOW_SHARE = 0.2;

/** What a rule may look at. */
export interface Stages {
  readonly held: HeldMessages;
  readonly intake: Intake;
  readonly admission: Admission;
  readonly writing: Writing;
}

type Rule = (message: HeldMessage, stages: Stages) => boolean;

/** The rules for a message at each step of its way. It is spilled if any of them holds. */
const RULES: Record<Step, readonly Rule[]> = {
  received: [isTooLargeForNow, crowdsTheMapping, wouldHoldUpLiveUnread],
  mapping: [],
  'set-aside': [isTooLargeForNow],
  decoded: [needsAShardThatIsDown, wouldHoldUpLive],
  waiting: [needsAShardThatIsDown, wouldHoldUpLive],
  writing: [needsAShardThatIsDown],
  settling: [],
};

export function shouldSpill(message: HeldMessage, stages: Stages): boolean {
  // A message is spilled once at most, or it could go round in a circle.
  if (message.delivery.source !== 'main' || message.delivery.spilled) return false;
  const rules = RULES[message.step];
  for (let at = 0; at < rules.length; at++) if (rules[at](message, stages)) return true;
  return false;
}

function isTooLargeForNow(message: HeldMessage, { admission }: Stages): boolean {
  return !admission.capacity.mayDecode(message);
}

/** Its messages would fill the flow control, and keep out those of the other shards. */
function needsAShardThatIsDown({ shards }: HeldMessage, { writing }: Stages): boolean {
  if (shards) for (const name of shards) if (writing.shard(name).isDown) return true;
  return false;
}

function crowdsTheMapping(message: HeldMessage, stages: Stages): boolean {
  return (
    message.mappingLane === 'backfill' &&
    stages.intake.mapping.backfillShare >= UNMAPPED_FLOW_SHARE &&
    !isOfASmallJob(message, stages)
  );
}

/** Backfill that is held in numbers, or waits for room, keeps live messages from being pulled. */
function wouldHoldUpLive(message: HeldMessage, stages: Stages): boolean {
  const { held, admission } = stages;
  if (message.lane === 'live' || admission.capacity.pointsIn('backfill') === 0) return false;
  const isInTheWay =
    held.shareUsed('backfillOnMain') >= BACKFILL_FLOW_SHARE ||
    message.step === 'waiting' ||
    !admission.isOpenTo(message);
  return isInTheWay && !isOfASmallJob(message, stages);
}

/** A large job's attribute is enough to go by, which saves mapping and decoding its messages twice. */
function wouldHoldUpLiveUnread(message: HeldMessage, stages: Stages): boolean {
  const { job } = message;
  return !!job && !stages.admission.capacity.isSmall(job) && wouldHoldUpLive(message, stages);
}

/**
 * The spillway is one queue, so a small job stays out of it, or it would wait for the large ones.
 * Every job has few points until it is decoded, so one that holds many messages is not small either.
 */
function isOfASmallJob({ job }: HeldMessage, { held, admission }: Stages): boolean {
  const isSmall = (each: Job): boolean =>
    admission.capacity.isSmall(each) && held.shareUsedByJob(each) <= SMALL_JOBS_FLOW_SHARE;
  if (!job || !isSmall(job)) return false;
  const smallJobs = held.jobsOnMain.filter(isSmall);
  return (
    smallJobs.reduce((sum, each) => sum + held.shareUsedByJob(each), 0) <= SMALL_JOBS_FLOW_SHARE
  );
}
