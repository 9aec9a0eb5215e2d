// The rule of a register that only ever rises, which is one with neither `resets` nor `net`.
import { onCourse } from './excursions';
import { beyondLimits, exceedsMax, type Judgement, type Stretch, type Verdict } from './verdict';

/** Without `max`, a step from zero is plausible at up to this many times its neighbours' pace. */
const PLAUSIBLE_FACTOR = 10;
/** A wrap leads from this share of the dial at its top to this share at its bottom. */
const DIAL_END = 0.1;
/** A jump is this many times as fast as each of the moves around it. */
const JUMP_FACTOR = 100;
const MOVES_AROUND = 10;

/** A change of the register's value. Its pace counts from the change before, as a meter may stick. */
interface Move {
  readonly at: number;
  readonly pace: number;
}

export function judgeLifetime(stretch: Stretch): Judgement {
  const { field, values, startsAfterZeroAt } = stretch;
  const course = onCourse(stretch, stretch.reachMinutes);
  const judgement: Judgement = { verdicts: new Map(), undecided: [] };
  const { verdicts } = judgement;
  if (startsAfterZeroAt !== undefined) {
    const isPlausible = canRunFromZero(stretch, course, 0, startsAfterZeroAt);
    // That a new meter starts from zero is no event.
    const fall: Verdict = { booked: 0, from: -1, kind: 'fall', amount: values[0] };
    verdicts.set(0, isPlausible ? { booked: values[0], from: -1 } : fall);
  }
  const largeRises = new Set<number>();
  for (let position = 1; position < course.length; position++) {
    const from = course[position - 1];
    const at = course[position];
    for (let off = from + 1; off < at; off++) {
      verdicts.set(off, { booked: 0, from, kind: 'passed-over' });
    }
    const rise = values[at] - values[from];
    const verdict =
      rise < 0 ? judgeFall(stretch, course, position) : beyondLimits(stretch, from, at, rise);
    const isLarge = !verdict && !field.max && mayBeJump(stretch, course, position);
    if (isLarge) largeRises.add(at);
    if (verdict || isLarge || from < at - 1) verdicts.set(at, verdict ?? { booked: rise, from });
  }
  if (largeRises.size > 0) judgeJumps(risesOf(stretch, course), largeRises, judgement);
  return judgement;
}

/** A fall that stays is a wrap, a reset, or a swapped meter. */
function judgeFall(stretch: Stretch, course: readonly number[], position: number): Verdict {
  const { field, minutes, values, gapMinutes } = stretch;
  const [from, at] = [course[position - 1], course[position]];
  const amount = values[at] - values[from];
  if (minutes[at] - minutes[from] > gapMinutes) return { booked: 0, from, kind: 'gap', amount };
  const wrapped = field.wraps && riseOverWrap(field.wraps, values[from], values[at]);
  if (wrapped) {
    return beyondLimits(stretch, from, at, wrapped) ?? { booked: wrapped, from, kind: 'wrap' };
  }
  return canRunFromZero(stretch, course, position, minutes[from])
    ? { booked: values[at], from, kind: 'reset' }
    : { booked: 0, from, kind: 'fall', amount };
}

/**
 * A signed register wraps to its most negative value. Its `wraps` may be its highest value or the
 * length of its whole dial, since the readings tell which.
 */
function riseOverWrap(wraps: number, before: number, after: number): number | undefined {
  const dials = [
    [0, wraps],
    [-wraps, wraps],
    [-wraps / 2, wraps / 2],
  ];
  for (const [bottom, top] of dials) {
    const isAtEnd = (distance: number): boolean => distance >= 0 && distance <= top * DIAL_END;
    // The most negative value lies one further from zero than the highest does.
    const lowest = bottom < 0 ? Math.max(after, bottom) : after;
    if (isAtEnd(top - before) && isAtEnd(lowest - bottom) && after >= bottom - 1)
      return top - before + (lowest - bottom);
  }
  return undefined;
}

/** Whether the register can have run from zero to a reading of its course since some minute. */
function canRunFromZero(
  stretch: Stretch,
  course: readonly number[],
  position: number,
  since: number,
): boolean {
  const { field, minutes, values } = stretch;
  const value = values[course[position]];
  const length = minutes[course[position]] - since;
  if (value < 0) return false;
  if (field.max) return !exceedsMax(field, value, length);
  const paces = [position - 1, position + 1].map((beside) => paceInto(stretch, course, beside));
  return value <= PLAUSIBLE_FACTOR * Math.max(...paces) * length;
}

/** Whether a step is over half the register's value, and far faster than the one just before. */
function mayBeJump(stretch: Stretch, course: readonly number[], position: number): boolean {
  const before = stretch.values[course[position - 1]];
  if (stretch.values[course[position]] - before <= Math.abs(before) / 2) return false;
  const pace = paceInto(stretch, course, position);
  return pace > JUMP_FACTOR * paceInto(stretch, course, position - 1);
}

/** In units a minute. It is 0 where there is no step within the gap. */
function paceInto(
  { minutes, values, gapMinutes }: Stretch,
  course: readonly number[],
  position: number,
): number {
  if (position < 1 || position >= course.length) return 0;
  const [from, to] = [course[position - 1], course[position]];
  const length = minutes[to] - minutes[from];
  return length > gapMinutes ? 0 : (values[to] - values[from]) / length;
}

function risesOf({ minutes, values }: Stretch, course: readonly number[]): Move[] {
  const rises: Move[] = [];
  let moved = course[0];
  for (const at of course) {
    const change = values[at] - values[moved];
    if (change === 0) continue;
    if (change > 0) rises.push({ at, pace: change / (minutes[at] - minutes[moved]) });
    moved = at;
  }
  return rises;
}

/** A rise of over half the register's value books nothing if it is far faster than those around. */
function judgeJumps(
  rises: readonly Move[],
  largeRises: ReadonlySet<number>,
  { verdicts, undecided }: Judgement,
): void {
  rises.forEach(({ at, pace }, index) => {
    const verdict = verdicts.get(at);
    if (!verdict || !largeRises.has(at)) return;
    const isAsFast = (other: Move): boolean => pace <= JUMP_FACTOR * other.pace;
    const before = rises.slice(Math.max(index - MOVES_AROUND, 0), index);
    if (before.some(isAsFast)) return;
    const after = rises.slice(index + 1, index + 1 + MOVES_AROUND);
    const asFast = after.findIndex(isAsFast);
    const awaited = asFast < 0 ? after : after.slice(0, asFast + 1);
    undecided.push(at, ...awaited.map((move) => move.at));
    if (asFast >= 0 || before.length + after.length === 0) return;
    verdicts.set(at, { booked: 0, from: verdict.from, kind: 'surge', amount: verdict.booked });
  });
}
