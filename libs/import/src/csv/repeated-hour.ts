import { MS_PER_MINUTE } from '#readings';

/** Longer than any span that clocks repeat, and far shorter than the year until the next. */
const SAME_CHANGE_MS = 180 * MS_PER_MINUTE;

interface Change {
  readonly aroundMs: number;
  readonly newestFirst: boolean;
  readonly seen: Set<number>;
  turnedBack: boolean;
}

/**
 * Tells from the order of one series' rows which of the two repeated hours each is in. Exports list
 * them one after the other (02:00, 02:30, 02:00, 02:30) or in pairs (02:00, 02:00, 02:30, 02:30).
 */
export class RowOrder {
  private previousMs: number | undefined;
  private change: Change | undefined;

  /** Takes every row of the series in turn. Gives 0 for the earlier instant and 1 for the later. */
  pick(wallMs: number, isRepeated: boolean): 0 | 1 {
    const stepMs = wallMs - (this.previousMs ?? wallMs);
    this.previousMs = wallMs;
    if (!isRepeated) return 0;
    if (!this.change || Math.abs(wallMs - this.change.aroundMs) > SAME_CHANGE_MS) {
      this.change = {
        aroundMs: wallMs,
        newestFirst: stepMs < 0,
        seen: new Set(),
        turnedBack: false,
      };
    }
    const { change } = this;
    change.turnedBack ||= change.newestFirst ? stepMs > 0 : stepMs < 0;
    const isAgain = change.turnedBack || change.seen.has(wallMs);
    change.seen.add(wallMs);
    return isAgain === change.newestFirst ? 0 : 1;
  }
}
