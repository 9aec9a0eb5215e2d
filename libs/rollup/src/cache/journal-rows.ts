import {
  type JournalPoints,
  lowerBound,
  mergeJournalPoints,
  type RowValue,
  type Run,
} from '#readings';
import { exclude, type Ranges } from './ranges';

/** The points that are known of one series' journal. */
export class JournalRows implements JournalPoints {
  minutes: number[] = [];
  nanoseconds: number[] = [];
  values: RowValue[] = [];
  /** Where these points are known to be all that is stored. Only a read can tell that. */
  complete: Ranges = [];
  /** The minute after the last one that was rolled up. */
  rolledUpTo = 0;
  /** How often points were forgotten, so that a read can tell if that happened while it was open. */
  timesTrimmed = 0;
  /** The size that `JournalCache` has in its total for this entry. */
  countedBytes = 0;
  recentlyUsed = true;

  constructor(private readonly width: number) {}

  /** The minute from which all points are known, however late, or Infinity. A live meter has one. */
  get liveFrom(): number {
    const { complete } = this;
    return complete.at(-1) === Infinity ? complete[complete.length - 2] : Infinity;
  }

  /** Takes in confirmed writes, which replace the values of a point at the same time. */
  addWritten(points: JournalPoints): void {
    this.mergeIn(points, (known) => mergeJournalPoints(known, points, this.width));
  }

  /** Takes in an answer. It may be from before a write that is known here, so that write wins. */
  addRead(points: JournalPoints): void {
    this.mergeIn(points, (known) => mergeJournalPoints(points, known, this.width));
  }

  /**
   * Takes in a live meter's next reading in place of its oldest, if that lies before `keepFrom`. This
   * allocates nothing. It tells whether it could.
   */
  slide(run: Run, row: number, time: number, keepFrom: number): boolean {
    const { minutes, nanoseconds, values, width, complete } = this;
    const minute = run.minutes[row];
    const last = minutes.length - 1;
    if (last < 0 || minutes[0] >= keepFrom || complete.length !== 2) return false;
    if ((minute - minutes[last] || time - nanoseconds[last]) <= 0) return false;
    if (complete[1] !== Infinity) return false;
    complete[0] = Math.max(complete[0], minutes[0] + 1);
    this.timesTrimmed++;
    for (let at = 0; at < last; at++) {
      minutes[at] = minutes[at + 1];
      nanoseconds[at] = nanoseconds[at + 1];
    }
    for (let at = 0; at < last * width; at++) values[at] = values[at + width];
    minutes[last] = minute;
    nanoseconds[last] = time;
    for (let at = 0; at < width; at++) values[last * width + at] = run.values[row * width + at];
    return true;
  }

  forget(from: number, to: number): void {
    const low = lowerBound(this.minutes, from);
    const count = Math.max(0, lowerBound(this.minutes, to) - low);
    if (count > 0) {
      this.minutes = this.minutes.toSpliced(low, count);
      this.nanoseconds = this.nanoseconds.toSpliced(low, count);
      this.values = this.values.toSpliced(low * this.width, count * this.width);
    }
    this.timesTrimmed++;
    exclude(this.complete, from, to);
    this.complete = this.complete.slice();
  }

  /** Only the minutes that `points` span are merged, since a series may hold far more. */
  private mergeIn(points: JournalPoints, merge: (known: JournalPoints) => JournalPoints): void {
    if (points.minutes.length === 0) return;
    const { minutes, nanoseconds, values, width } = this;
    const from = lowerBound(minutes, points.minutes[0]);
    const to = lowerBound(minutes, points.minutes[points.minutes.length - 1] + 1);
    const merged =
      from === to
        ? points
        : merge({
            minutes: minutes.slice(from, to),
            nanoseconds: nanoseconds.slice(from, to),
            values: values.slice(from * width, to * width),
          });
    this.minutes = spliced(minutes, from, to, merged.minutes);
    this.nanoseconds = spliced(nanoseconds, from, to, merged.nanoseconds);
    this.values = spliced(values, from * width, to * width, merged.values);
  }
}

/** The copy has no spare room, which matters with an entry for each live meter. */
const spliced = <T>(array: T[], from: number, to: number, items: T[]): T[] =>
  to === array.length && from === to
    ? array.concat(items)
    : array.slice(0, from).concat(items, array.slice(to));
