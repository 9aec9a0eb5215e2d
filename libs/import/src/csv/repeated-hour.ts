import { MS_PER_MINUTE } from '#readings';

/** This is longer than any span that clocks repeat, and far shorter than the year until the next. */
const SAME_CHANGE_MS = 180 * MS_PER_MINUTE;

interface Change {
  readonly aroundMs: number;
  readonly newestFirst: boolean;
  readonly seen: Set<number>;
  readonly taken: Set<number>;
  turnedBack: boolean;
}

/**
 * Tells from the order of one series' rows which of the two repeated hours each is in. Exports list
 * them one after the other (02:00, 02:30, 02:00, 02:30) or in pairs (02:00, 02:00, 02:30, 02:30).
 */
export class RowOrder {
  private previousMs: number | undefined;
  private change: Change | undefined;

  /** Says whether the series' previous row is within an hour of this time. */
  follows(wallMs: number): boolean {
    return Math.abs(wallMs - (this.previousMs ?? Infinity)) <= 60 * MS_PER_MINUTE;
  }

  /** Takes every row of the series in turn, with the instants that it can mean, and leaves one. */
  pick(wallMs: number, instants: readonly number[]): readonly number[] {
    const stepMs = wallMs - (this.previousMs ?? wallMs);
    this.previousMs = wallMs;
    if (instants.length < 2) return instants;
    if (!this.change || Math.abs(wallMs - this.change.aroundMs) > SAME_CHANGE_MS) {
      this.change = {
        aroundMs: wallMs,
        newestFirst: stepMs < 0,
        seen: new Set(),
        taken: new Set(),
        turnedBack: false,
      };
    }
    const { change } = this;
    change.turnedBack ||= change.newestFirst ? stepMs > 0 : stepMs < 0;
    const isAgain = change.turnedBack || change.seen.has(wallMs);
    change.seen.add(wallMs);
    const [likely, other] = isAgain === change.newestFirst ? instants : instants.toReversed();
    // The instant of the change is both 02:00 and 03:00, so an earlier row may have taken it already.
    const ms = change.taken.has(likely) && !change.taken.has(other) ? other : likely;
    change.taken.add(ms);
    return [ms];
  }
}
