import { type Field, foldMinute, hasText, lowerBound, type Rows, textBytes } from '#readings';
import { exclude, type Ranges } from './ranges';

/** The object, its entry in a map, and the headers of its three arrays. */
const OVERHEAD_BYTES = 240;

/**
 * The newest version of each field in some of a series' journal slots. A row has the fields'
 * values, and then their versions, with -1 for a field that has none.
 */
export class JournalRows implements Rows {
  minutes: number[] = [];
  values: number[] = [];
  /** Where these rows are known to be all that is stored. Only a read can tell that. */
  complete: Ranges = [];
  /** How often rows were forgotten, so that a read can tell whether that happened while it was open. */
  timesTrimmed = 0;
  countedBytes = 0;
  recentlyUsed = true;

  constructor(private readonly fields: readonly Field[]) {}

  get bytes(): number {
    const numbers = this.minutes.length + this.values.length + this.complete.length;
    return OVERHEAD_BYTES + 8 * numbers + (hasText(this.fields) ? textBytes(this.values) : 0);
  }

  /**
   * Takes in versions, keeping the newer of each two. Of two equal versions InfluxDB keeps the later
   * write, so a confirmed write wins a tie and a read, which may be from before that write, does not.
   */
  merge(other: Rows, winsTies: boolean): void {
    const count = this.fields.length;
    const width = 2 * count;
    if (other.minutes.length === 0) return;
    const first = lowerBound(this.minutes, other.minutes[0]);
    const later = {
      minutes: this.minutes.splice(first),
      values: this.values.splice(first * width),
    };
    const { minutes, values } = this;
    const append = (rows: Rows, row: number): void => {
      minutes.push(rows.minutes[row]);
      for (let at = row * width; at < (row + 1) * width; at++) values.push(rows.values[at]);
    };
    let kept = 0;
    for (let row = 0; row < other.minutes.length; row++) {
      const slot = other.minutes[row];
      while (kept < later.minutes.length && later.minutes[kept] <= slot) append(later, kept++);
      if (minutes.length === 0 || minutes[minutes.length - 1] !== slot) {
        append(other, row);
        continue;
      }
      for (let field = 0, at = values.length - width; field < count; field++, at++) {
        const version = other.values[row * width + count + field];
        if (version < values[at + count] || (version === values[at + count] && !winsTies)) continue;
        values[at] = other.values[row * width + field];
        values[at + count] = version;
      }
    }
    while (kept < later.minutes.length) append(later, kept++);
  }

  /** The copies that this makes have no spare room, which matters with a row for each live meter. */
  forget(from: number, to: number): void {
    const width = 2 * this.fields.length;
    const [low, high] = [lowerBound(this.minutes, from), lowerBound(this.minutes, to)];
    this.minutes = this.minutes.toSpliced(low, high - low);
    this.values = this.values.toSpliced(low * width, (high - low) * width);
    this.timesTrimmed++;
    exclude(this.complete, from, to);
    this.complete = this.complete.slice();
  }
}

/**
 * The minutes that a series' journal gives, among those that are asked for in ascending order. Each
 * field is its function over the minute's slots. A minute with no slot is left out.
 */
export function minutesOfJournal(
  fields: readonly Field[],
  journal: Rows,
  wanted: readonly number[],
): Rows {
  const width = 2 * fields.length;
  const result: Rows = { minutes: [], values: [] };
  let to = 0;
  for (const minute of wanted) {
    const from = journal.minutes[to] === minute ? to : lowerBound(journal.minutes, minute);
    for (to = from; to < journal.minutes.length && journal.minutes[to] < minute + 1;) to++;
    if (from === to) continue;
    result.minutes.push(minute);
    for (let field = 0; field < fields.length; field++) {
      const at = from * width + field;
      result.values.push(
        to - from === 1
          ? journal.values[at]
          : foldMinute(fields[field], journal.values, at, to * width, width),
      );
    }
  }
  return result;
}
