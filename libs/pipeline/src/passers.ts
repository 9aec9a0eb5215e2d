// A message that is still being mapped has no known readings, so `Overtaking` cannot watch it. The
// readings that pass it are kept here instead, and cancel its own once it has been decoded.
import type { Run } from '#readings';
import { cancel, forEachValue } from './overtaking';

/** The memory that an entry takes in the list and the map, besides its run. */
const ENTRY_BYTES = 160;

interface Passer {
  readonly sequence: number;
  readonly runs: readonly Run[];
  readonly bytes: number;
}

/** Remembers the readings of messages that were decoded ahead of earlier ones. */
export class Passers {
  bytes = 0;
  private readonly all: Passer[] = [];
  private readonly bySeries = new Map<string, { sequence: number; run: Run }[]>();

  add(sequence: number, runs: readonly Run[], runBytes: number): void {
    const bytes = runBytes + ENTRY_BYTES * (1 + runs.length);
    this.all.push({ sequence, runs, bytes });
    this.bytes += bytes;
    for (const run of runs) {
      const others = this.bySeries.get(run.series.key);
      if (others) others.push({ sequence, run });
      else this.bySeries.set(run.series.key, [{ sequence, run }]);
    }
  }

  /** Gives, for each run of a message, the runs of later messages that overlap it. */
  of(sequence: number, runs: readonly Run[]): Run[][] {
    return runs.map(({ series, minutes }) =>
      (this.bySeries.get(series.key) ?? [])
        .filter((passer) => passer.sequence > sequence && overlap(passer.run.minutes, minutes))
        .map(({ run }) => run),
    );
  }

  /** Forgets from the oldest on, for as long as `isNeeded` is false of a message's number. */
  forgetUntil(isNeeded: (sequence: number) => boolean): void {
    let count = 0;
    for (const { sequence, runs, bytes } of this.all) {
      if (isNeeded(sequence)) break;
      count++;
      this.bytes -= bytes;
      for (const { series } of runs) {
        const others = this.bySeries.get(series.key) ?? [];
        others.shift();
        if (others.length === 0) this.bySeries.delete(series.key);
      }
    }
    if (count > 0) this.all.splice(0, count);
  }
}

/** Cancels in each run the values that its passers, as `Passers.of` gave them, also have. */
export function cancelPassed(runs: readonly Run[], passers: readonly Run[][]): void {
  runs.forEach((earlier, index) => {
    for (const run of passers[index] ?? []) {
      const whole = { run, from: 0, to: run.minutes.length };
      forEachValue(whole, -Infinity, Infinity, (minute, field) => cancel(earlier, minute, field));
    }
  });
}

const overlap = (a: readonly number[], b: readonly number[]): boolean =>
  a[0] <= b[b.length - 1] && b[0] <= a[a.length - 1];
