import { SURGE_FACTOR } from './steps';

/** Older steps lose half their weight whenever this many have been seen. */
const MOST_STEPS = 1000;

/**
 * Picks out the steps of one register that may be surges, with no read. Steps come in any order, so
 * the fastest is held apart until there are others to compare it with.
 */
export class PaceWatch {
  private sum = 0;
  private steps = 0;
  private fastest = 0;
  private fastestMinute = NaN;

  /** Takes in a step, and gives the minute of a step that is now suspect, if there is one. */
  add(minute: number, amount: number, minutes: number, level: number): number | undefined {
    const pace = amount / minutes;
    const slower = minute === this.fastestMinute ? 0 : Math.min(pace, this.fastest);
    if (pace > this.fastest || minute === this.fastestMinute) {
      this.fastest = pace;
      this.fastestMinute = minute;
    }
    if (slower > 0) {
      this.sum += slower;
      if (++this.steps === MOST_STEPS) [this.sum, this.steps] = [this.sum / 2, this.steps / 2];
    }
    const suspect =
      this.steps > 0
        ? this.fastest * this.steps > SURGE_FACTOR * this.sum
        : level !== 0 && amount > SURGE_FACTOR * Math.abs(level);
    if (!suspect) return undefined;
    this.fastest = 0;
    return this.fastestMinute;
  }

  /** Starts again from the pace that the stored readings show, which may be 0 for none. */
  restart(usualPace: number): void {
    this.sum = usualPace;
    this.steps = usualPace > 0 ? 1 : 0;
    this.fastest = 0;
    this.fastestMinute = NaN;
  }
}
