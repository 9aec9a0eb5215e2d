import type { Field } from '#readings';

// What the manual says a `register` books, worked out the slow way. It shares no code with the
// registers library.

export interface Sample {
  readonly minute: number;
  readonly value: number;
}

/** What each of a register's values books, by the value's own minute. */
export function registerSteps(samples: readonly Sample[], field: Field, gap: number): Sample[] {
  const reach = Math.min(gap, 7 * 1440);
  const readings = samples.filter(({ value }) => field.mode !== undefined || value !== 0);
  const blockOf = ({ minute }: Sample): number => Math.floor(minute / reach);
  const zero = samples.findLast(({ minute }) => minute < readings[0]?.minute);
  const booked = new Map<Sample, number>();
  for (const block of new Set(readings.map(blockOf))) {
    const own = readings.filter((sample) => blockOf(sample) === block);
    const first = readings.indexOf(own[0]);
    const near = readings.filter(
      (sample, at) =>
        Math.abs(blockOf(sample) - block) <= 1 || (at >= first - 2 && at < first + own.length + 2),
    );
    const rule = { field, gap, reach };
    const startsAt = near[0] === readings[0] ? zero : undefined;
    const steps =
      field.mode === 'resets' ? withResets(near, rule) : withoutResets(near, rule, startsAt);
    for (const sample of own) booked.set(sample, steps.get(sample) ?? 0);
  }
  return samples.map((sample) => ({ minute: sample.minute, value: booked.get(sample) ?? 0 }));
}

interface Rule {
  readonly field: Field;
  readonly gap: number;
  readonly reach: number;
}

function capped({ field: { max }, gap }: Rule, amount: number, minutes: number): number {
  const tooFast = max && Math.abs(amount) * { m: 1, h: 60, d: 1440 }[max.per] > max.rise * minutes;
  return tooFast || minutes > gap ? 0 : amount;
}

function withResets(readings: readonly Sample[], rule: Rule): Map<Sample, number> {
  const steps = new Map<Sample, number>();
  const falls = (a: Sample, b: Sample) => b.value < a.value && b.value < 0.9 * a.value;
  const use = (a: Sample, b: Sample) => (b.value < a.value ? b.value : b.value - a.value);
  const pace = (a: Sample, b: Sample) => use(a, b) / (b.minute - a.minute);
  const sessions = [{ fastest: 0, top: NaN }];
  let last = readings[0];
  for (const [at, reading] of readings.entries()) {
    if (at === 0) continue;
    const next = readings.at(at + 1);
    const [now, earlier] = [sessions.at(-1)!, sessions.at(-2)];
    const usual = Math.max(now.fastest, earlier?.fastest ?? 0);
    const isBack = next !== undefined && next.value >= last.value;
    const small = reading.value < last.value && !falls(last, reading);
    const dip =
      isBack && falls(last, reading) && now.fastest > 0 && pace(reading, next) > 2 * now.fastest;
    const spike =
      isBack &&
      reading.value > last.value &&
      falls(reading, next) &&
      (last.value > 0 || reading.value === earlier?.top) &&
      usual > 0 &&
      pace(last, reading) > 2 * usual;
    const minutes = reading.minute - last.minute;
    if ((small || dip || spike) && minutes <= rule.reach) continue;
    if (falls(last, reading)) {
      now.top = last.value;
      sessions.push({ fastest: 0, top: NaN });
    }
    if (!small) {
      steps.set(reading, capped(rule, use(last, reading), minutes));
      sessions.at(-1)!.fastest = Math.max(sessions.at(-1)!.fastest, pace(last, reading));
    }
    last = reading;
  }
  return steps;
}

function withoutResets(
  readings: readonly Sample[],
  rule: Rule,
  zero?: Sample,
): Map<Sample, number> {
  const { max, wraps, mode } = rule.field;
  const course = mode ? readings : courseOf(readings, rule.reach);
  const stepInto = (at: number) =>
    at < 1 || at >= course.length
      ? undefined
      : {
          rise: course[at].value - course[at - 1].value,
          minutes: course[at].minute - course[at - 1].minute,
        };
  const fromZero = (at: number, minutes: number): number => {
    const { value } = course[at];
    if (value < 0 || minutes > rule.gap) return 0;
    if (max) return capped(rule, value, minutes);
    const fits = [stepInto(at - 1), stepInto(at + 1)].some(
      (s) => s && s.minutes <= rule.gap && value <= 10 * (s.rise / s.minutes) * minutes,
    );
    return fits ? value : 0;
  };
  const booked = (at: number): number => {
    const { minute, value } = course[at];
    const step = stepInto(at);
    if (!step)
      return zero && minute - zero.minute <= rule.reach ? fromZero(0, minute - zero.minute) : 0;
    const top = course[at - 1].value;
    const last = stepInto(at - 1);
    const lastPace = last && last.minutes <= rule.gap ? last.rise / last.minutes : 0;
    const isLarge = step.rise > Math.abs(top) / 2 && step.rise / step.minutes > 100 * lastPace;
    if (!mode && !max && isLarge && isJump(course, at)) return 0;
    if (step.rise >= 0 || mode) return capped(rule, step.rise, step.minutes);
    const wrapped =
      wraps && top <= wraps && top * 10 >= wraps * 9 && value > 0 && value * 10 <= wraps;
    return wrapped ? capped(rule, wraps + step.rise, step.minutes) : fromZero(at, step.minutes);
  };
  return new Map(course.map((sample, at) => [sample, booked(at)]));
}

function isJump(course: readonly Sample[], at: number): boolean {
  const moves = course.filter(({ value }, n) => n === 0 || value !== course[n - 1].value);
  const rises = moves.flatMap((sample, n) => {
    const { minute, value } = moves[Math.max(n - 1, 0)];
    const pace = (sample.value - value) / (sample.minute - minute);
    return pace > 0 ? { sample, pace } : [];
  });
  const own = rises.findIndex(({ sample }) => sample === course[at]);
  const around = rises.filter((_, n) => n !== own && Math.abs(n - own) <= 10);
  return around.length > 0 && around.every(({ pace }) => rises[own].pace > 100 * pace);
}

function courseOf(readings: readonly Sample[], reach: number): Sample[] {
  const course = [...readings];
  for (let at = 1; at < course.length - 1; at++) {
    const [left, { value }, right] = course.slice(at - 1, at + 2);
    const fall = Math.max(left.value - value, value - right.value);
    const rise = right.value - left.value;
    const isSharp = fall > 0 && rise >= 0 && rise <= fall * 0.01;
    if (isSharp && right.minute - left.minute <= reach) course.splice(at--, 1);
  }
  for (;;) {
    const values = course.map(({ value }) => value);
    const runs: { left: number; right: number; sharpFor: number; rise: number }[] = [];
    for (let at = 1; at < values.length; at++) {
      const fall = values[at - 1] - values[at];
      if (fall <= 0) continue;
      const consider = (left: number, right: number, edge: number): void => {
        const length = course[right].minute - course[left].minute;
        const rise = values[right] - values[left];
        const sharpFor = rise <= fall * 0.01 ? length : Number.MAX_VALUE;
        if (length <= reach && edge * 2 >= fall) runs.push({ left, right, sharpFor, rise });
      };
      const back = values.findIndex((value, index) => index > at && value >= values[at - 1]);
      if (back >= 0) consider(at - 1, back, values[back] - values[back - 1]);
      const left = values.findLastIndex((value, index) => index < at && value <= values[at]);
      if (left >= 0) consider(left, at, values[left + 1] - values[left]);
    }
    if (runs.length === 0) return course;
    const [{ left, right }] = runs.sort(
      (a, b) => a.sharpFor - b.sharpFor || a.rise - b.rise || a.left - b.left || a.right - b.right,
    );
    course.splice(left + 1, right - left - 1);
  }
}
