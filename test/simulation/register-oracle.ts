import type { Field } from '#readings';

// What the manual says a `register` books, worked out the slow way. It shares no code with the
// rollup library.

export interface Sample {
  readonly minute: number;
  readonly value: number;
}

/** What each of a register's values books. */
export function registerSteps(samples: readonly Sample[], field: Field, gap: number): Sample[] {
  const blockOf = ({ minute }: Sample): number => Math.floor(minute / gap);
  const courses = new Map<number, Sample[]>();
  return samples.map((sample) => {
    const block = blockOf(sample);
    const near = samples.filter((other) => Math.abs(blockOf(other) - block) <= 1);
    const course = courses.get(block) ?? (field.mode ? near : courseOf(near, gap));
    courses.set(block, course);
    const zeros = field.mode ? [] : near.filter(({ value }) => value === 0);
    const at = course.indexOf(sample);
    return { minute: sample.minute, value: at < 0 ? 0 : booked(course, at, zeros, field, gap) };
  });
}

function courseOf(samples: readonly Sample[], gap: number): Sample[] {
  const course = samples.filter(({ value }) => value !== 0);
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
        if (length <= gap && edge * 2 >= fall) runs.push({ left, right, sharpFor, rise });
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

function booked(
  course: readonly Sample[],
  at: number,
  zeros: readonly Sample[],
  { max, wraps, mode }: Field,
  gap: number,
): number {
  const { minute, value } = course[at];
  const stepInto = (index: number): { rise: number; minutes: number } | undefined => {
    if (index < 1 || index >= course.length) return undefined;
    const minutes = course[index].minute - course[index - 1].minute;
    const rise = course[index].value - course[index - 1].value;
    return minutes <= gap ? { rise, minutes } : undefined;
  };
  const capped = (amount: number, minutes: number): number =>
    max && Math.abs(amount) * { m: 1, h: 60, d: 1440 }[max.per] > max.rise * minutes ? 0 : amount;
  const fromZero = (minutes: number): number => {
    if (value < 0) return 0;
    if (max) return capped(value, minutes);
    const beside = [stepInto(at - 1), stepInto(at + 1)];
    return beside.some((s) => s && value <= 10 * (s.rise / s.minutes) * minutes) ? value : 0;
  };

  const step = stepInto(at);
  if (!step) {
    const zero = zeros.findLast((other) => other.minute < minute && minute - other.minute <= gap);
    return zero ? fromZero(minute - zero.minute) : 0;
  }
  if (step.rise >= 0 || mode === 'net') return capped(step.rise, step.minutes);
  if (mode === 'resets') return capped(value, step.minutes);
  const top = course[at - 1].value;
  const wrapped =
    wraps && top <= wraps && top * 10 >= wraps * 9 && value > 0 && value * 10 <= wraps;
  return wrapped ? capped(wraps + step.rise, step.minutes) : fromZero(step.minutes);
}
