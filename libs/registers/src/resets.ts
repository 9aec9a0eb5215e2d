// The rule of a register with `resets`, which may start again from zero at any time.
import { beyondLimits, type Judgement, type Stretch, type Verdict } from './verdict';

/** A fall to less than this share of the register's value may be a restart. */
const RESTART_SHARE = 0.9;
/** A step at over this many times the register's fastest pace is no real use, next to a fall. */
const GLITCH_FACTOR = 2;

const isLargeFall = (before: number, after: number): boolean =>
  after < before && after < RESTART_SHARE * before;

/** What a step books by its two readings alone. */
export const stepWithResets = (before: number, after: number): number =>
  after < before ? after : after - before;

/**
 * A large fall is a restart, and books the new value. These are passed over instead:
 * - a small fall, until the register has caught up;
 * - a large fall after which it is back at once, far faster than it first got there;
 * - one reading that leaps back to the value from before the last restart, or far above two
 *   readings that go on rising.
 */
export function judgeResets(stretch: Stretch): Judgement {
  const { minutes, values, reachMinutes } = stretch;
  const verdicts = new Map<number, Verdict>();
  const paceOf = (from: number, to: number): number =>
    stepWithResets(values[from], values[to]) / (minutes[to] - minutes[from]);
  let from = 0;
  /** The fastest pace since the last restart. */
  let fastest = 0;
  let beforeRestart = { value: NaN, fastest: 0 };

  for (let at = 1; at < values.length; at++) {
    const before = values[from];
    const value = values[at];
    const next = values.at(at + 1) ?? NaN;
    const restarts = isLargeFall(before, value);
    const mayBeDip = restarts && next >= before;
    const mayBeSpike = value > before && isLargeFall(value, next) && next >= before;
    const isSmallFall = value < before && !restarts;
    let isOff = isSmallFall;
    if (mayBeDip) {
      isOff = fastest > 0 && paceOf(at, at + 1) > GLITCH_FACTOR * fastest;
    } else if (mayBeSpike && (before > 0 || value === beforeRestart.value)) {
      const usual = Math.max(fastest, beforeRestart.fastest);
      isOff = usual > 0 && paceOf(from, at) > GLITCH_FACTOR * usual;
    }
    if (isOff && minutes[at] - minutes[from] <= reachMinutes) {
      verdicts.set(at, { booked: 0, from, kind: 'passed-over' });
      continue;
    }
    const booked = isSmallFall ? 0 : stepWithResets(before, value);
    const refused = beyondLimits(stretch, from, at, booked);
    if (refused) verdicts.set(at, refused);
    else if (isSmallFall) verdicts.set(at, { booked, from, kind: 'fall', amount: value - before });
    // With no pace to go by, nothing tells whether the return is use or the end of a dip.
    else if (mayBeDip && fastest === 0) verdicts.set(at, { booked, from, kind: 'reset' });
    else if (mayBeDip || mayBeSpike || from < at - 1) verdicts.set(at, { booked, from });
    if (restarts) [beforeRestart, fastest] = [{ value: before, fastest }, 0];
    if (!isSmallFall) fastest = Math.max(fastest, paceOf(from, at));
    from = at;
  }
  return { verdicts, undecided: [] };
}
