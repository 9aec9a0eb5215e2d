import {
  eventReachOf,
  hasText,
  type Journal,
  type JournalPoints,
  journalPointsOf,
  lowerBound,
  mergeJournalPoints,
  nanosecondsOf,
  type RowValue,
  type Run,
  textBytes,
} from '#readings';
import { spliced, withRoomFor } from './columns';
import { covers, excluding, including, openFrom, type Ranges } from './ranges';

/** What the journals of all series have in common. */
export interface JournalShape {
  readonly journal: Journal;
  readonly width: number;
  readonly hasText: boolean;
  /** Computing a minute takes the points of this many minutes on either side too. */
  readonly reach: number;
  /** A live meter has this many points: its latest minute's, those within reach, and two new ones. */
  readonly fewPoints: number;
}

export function journalShapeOf(journal: Journal): JournalShape {
  const { columns } = journal;
  const reach = eventReachOf(journal);
  return { journal, width: columns.length, hasText: hasText(columns), reach, fewPoints: reach + 3 };
}

/** The memory taken by an instance and the headers of its three columns. */
const OVERHEAD_BYTES = 200;

/**
 * The points that are known of one series' journal. Unlike a minute, a slot is not known just because
 * it was written, since other versions may be stored. So each range is read once, and confirmed
 * writes go on top.
 */
export class JournalRows implements JournalPoints {
  minutes: number[] = [];
  nanoseconds: number[] = [];
  values: RowValue[] = [];
  /** Where these points are known to be all that is stored. Only a read can tell that. */
  complete: Ranges = [];

  constructor(private readonly shape: JournalShape) {}

  get bytes(): number {
    const { width, hasText, fewPoints } = this.shape;
    const numbers = (2 + width) * Math.max(this.minutes.length, fewPoints) + this.complete.length;
    return OVERHEAD_BYTES + 8 * numbers + (hasText ? textBytes(this.values) : 0);
  }

  get isEmpty(): boolean {
    return this.complete.length === 0 && this.minutes.length === 0;
  }

  /** Takes in confirmed writes, which replace the values of a point at the same time. */
  addWritten(run: Run, from: number, to: number): void {
    const { minutes, nanoseconds, values } = this;
    const { journal, width } = this.shape;
    // A live meter's next reading is added in place, which allocates nothing.
    if (to - from === 1 && run.minutes[from] > (minutes.at(-1) ?? Infinity)) {
      minutes.push(run.minutes[from]);
      nanoseconds.push(nanosecondsOf(journal, run, from));
      for (let at = from * width; at < to * width; at++) values.push(run.values[at]);
      return;
    }
    // Only the minutes that the write spans are merged, since a series may hold far more.
    const first = lowerBound(minutes, run.minutes[from]);
    const end = lowerBound(minutes, run.minutes[to - 1] + 1);
    const written = journalPointsOf(journal, run, from, to);
    const known = {
      minutes: minutes.slice(first, end),
      nanoseconds: nanoseconds.slice(first, end),
      values: values.slice(first * width, end * width),
    };
    this.replacePoints(
      first,
      end,
      first < end ? mergeJournalPoints(known, written, width) : written,
    );
  }

  /** Takes in the answer to a read from one minute up to another. */
  replace(from: number, to: number, answer: JournalPoints): void {
    this.replacePoints(lowerBound(this.minutes, from), lowerBound(this.minutes, to), answer);
    this.complete = including(this.complete, from, to);
  }

  /**
   * Forgets the minutes from `first` to `last`, which have been rolled up, but for those that the
   * next ones need. A live meter also keeps its latest minute, and the knowledge that nothing follows,
   * so it is never read again.
   */
  trim(first: number, last: number): void {
    const { complete } = this;
    const { reach } = this.shape;
    const readFrom = first - 2 * reach;
    const readTo = last + 1 + 2 * reach;
    const liveFrom = openFrom(complete);
    if (last >= liveFrom) {
      this.forget(Math.min(readFrom, liveFrom - 1), last - reach);
    } else {
      // Where more was read ahead, the following minutes are on their way.
      const moreFollow = covers(complete, last, readTo + 1);
      this.forget(readFrom, moreFollow ? last + 1 - reach : Math.min(readTo, liveFrom));
    }
  }

  private forget(from: number, to: number): void {
    const { minutes, nanoseconds, values } = this;
    const { width, fewPoints } = this.shape;
    this.complete = excluding(this.complete, from, to);
    const low = lowerBound(minutes, from);
    const count = lowerBound(minutes, to) - low;
    if (count <= 0) return;
    const { length } = minutes;
    for (let row = low; row < length - count; row++) {
      minutes[row] = minutes[row + count];
      nanoseconds[row] = nanoseconds[row + count];
    }
    for (let at = low * width; at < (length - count) * width; at++) {
      values[at] = values[at + count * width];
    }
    minutes.length = nanoseconds.length = length - count;
    values.length = (length - count) * width;
    if (length > fewPoints) this.shedSpareRoom();
  }

  private replacePoints(from: number, to: number, points: JournalPoints): void {
    const { minutes, nanoseconds, values } = this;
    const { width } = this.shape;
    this.minutes = spliced(minutes, from, to, points.minutes);
    this.nanoseconds = spliced(nanoseconds, from, to, points.nanoseconds);
    this.values = spliced(values, from * width, to * width, points.values);
    this.shedSpareRoom();
  }

  private shedSpareRoom(): void {
    const { width, fewPoints } = this.shape;
    if (this.minutes.length > fewPoints) return;
    this.minutes = withRoomFor(fewPoints, this.minutes);
    this.nanoseconds = withRoomFor(fewPoints, this.nanoseconds);
    this.values = withRoomFor(fewPoints * width, this.values);
  }
}
