import { type EventKind, type Field, MINUTES_PER_DAY } from '#readings';

/** One register's readings in order of time. */
export interface Readings {
  readonly minutes: readonly number[];
  readonly values: readonly number[];
}

/** Readings that are judged together, as if there were no others. */
export interface Stretch extends Readings {
  readonly field: Field;
  /** A step over a longer time than this books nothing. */
  readonly gapMinutes: number;
  /** How long a register can be off its course. */
  readonly reachMinutes: number;
  /** The minute of a zero just before the register's very first reading, if the stretch has that. */
  readonly startsAfterZeroAt: number | undefined;
}

/** What a reading books, where that is not simply its rise over the reading before. */
export interface Verdict {
  readonly booked: number;
  /** The index of the reading that the step starts from. It is -1 for a step from zero. */
  readonly from: number;
  readonly kind?: EventKind;
  /** The event's amount, if it is not what was booked. */
  readonly amount?: number;
}

/** What a rule makes of a stretch. Readings are named by their indexes. */
export interface Judgement {
  /** A reading with no verdict books its plain step, which needs no reading but the one before. */
  readonly verdicts: Map<number, Verdict>;
  /** The register's next move from each of these readings can change an earlier verdict. */
  readonly undecided: number[];
}

/** This margin keeps the rounding of decimals from deciding a comparison. */
const ROUNDING = 1 + 1e-9;
const MINUTES_PER_UNIT = { m: 1, h: 60, d: MINUTES_PER_DAY };

export const exceedsMax = ({ max }: Field, amount: number, minutes: number): boolean =>
  max !== undefined &&
  Math.abs(amount) > (max.rise * minutes * ROUNDING) / MINUTES_PER_UNIT[max.per];

/** The verdict on a step that is too long or too fast to be booked, or undefined for any other. */
export function beyondLimits(
  { field, minutes, gapMinutes }: Stretch,
  from: number,
  to: number,
  amount: number,
): Verdict | undefined {
  const length = minutes[to] - minutes[from];
  if (length > gapMinutes && amount !== 0) return { booked: 0, from, kind: 'gap', amount };
  if (exceedsMax(field, amount, length)) return { booked: 0, from, kind: 'above-max', amount };
  return undefined;
}

/** A register that runs both ways books every step with its sign. */
export function judgeNet(stretch: Stretch): Judgement {
  const { values } = stretch;
  const verdicts = new Map<number, Verdict>();
  for (let at = 1; at < values.length; at++) {
    const verdict = beyondLimits(stretch, at - 1, at, values[at] - values[at - 1]);
    if (verdict) verdicts.set(at, verdict);
  }
  return { verdicts, undecided: [] };
}
