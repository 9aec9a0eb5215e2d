import type { Failure } from '#storage';
import type { Dice } from './dice';
import type { Fate, Request } from './memory-store';
import type { Scenario } from './scenario';

const FAILURES: readonly Failure[] = [
  { kind: 'unavailable', detail: 'the connection was reset' },
  { kind: 'unavailable', detail: 'answered 500' },
  { kind: 'overloaded', detail: 'answered 503' },
  { kind: 'overloaded', detail: 'answered 429', retryAfterMs: 2000 },
  { kind: 'misconfigured', detail: 'answered 401' },
];
const TIMED_OUT: Failure = { kind: 'timed-out', detail: 'no reply came' };

/** One way of a round trip. The slow ones let other workers get through whole batches. */
export function legMs(dice: Dice, { latencyMs, faults }: Scenario): number {
  return dice.fraction() * (dice.chance(faults.slow) ? dice.pick([300, 4000]) : latencyMs);
}

export function fateOf(dice: Dice, scenario: Scenario, { kind, tier }: Request): Fate {
  const { faults, settings } = scenario;
  const effectMs = legMs(dice, scenario);
  const replyMs = effectMs + legMs(dice, scenario);
  const isWrite = kind === 'write';
  const some = (): boolean => dice.chance(0.7);
  if (dice.chance(isWrite ? faults.timedOutWrite : faults.failedQuery / 3)) {
    const lateMs = dice.fraction() * (replyMs + settings.settleMs);
    const takes = dice.chance(0.3) ? some : undefined;
    return { failure: TIMED_OUT, replyMs, effectMs: some() ? lateMs : Infinity, takes };
  }
  if (dice.chance(isWrite ? faults.failedWrite : faults.failedQuery)) {
    const failure = dice.pick(FAILURES);
    return { failure, replyMs, effectMs: some() ? effectMs : Infinity, takes: some };
  }
  const late = isWrite && (tier === 0 || tier === 'journal') && dice.chance(faults.lateReply);
  return { effectMs, replyMs: replyMs + (late ? dice.fraction() * 6000 : 0) };
}
