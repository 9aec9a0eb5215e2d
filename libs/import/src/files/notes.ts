import { counted, InputError } from '#common';
import type { Input } from './input';

export interface Note {
  readonly file: string;
  readonly what: string;
  /** It is true if the note counts rows that were left out. */
  readonly skipped: boolean;
  count: number;
  /** Only the first few places are kept, each in a form such as `line 7`. */
  readonly places: string[];
}

/** `--skip-bad-rows` skips a row with this error. A doubt about the whole file is an `InputError`. */
export class BadRowError extends InputError {
  constructor(
    readonly input: Input,
    readonly line: number,
    problem: string,
  ) {
    super(`${input.name}, line ${line}: ${problem}`);
  }
}

const PLACES_KEPT = 5;

/** Counts, by kind, what the user should know of the files although it does not stop the run. */
export class Notes {
  private readonly kinds = new Map<string, Note>();

  /** With `onBadRow`, a bad row is left out and reported to it. Without, it stops the run. */
  constructor(private readonly onBadRow?: (problem: string) => void) {}

  get all(): Note[] {
    return [...this.kinds.values()];
  }

  add({ name: file }: Input, place: string, what: string, skipped = false): void {
    const key = `${file}\n${what}`;
    const note = this.kinds.get(key) ?? { file, what, skipped, count: 0, places: [] };
    this.kinds.set(key, note);
    // A row that holds several readings is still one place.
    if (!skipped && note.places.at(-1) === place) return;
    if (note.count++ < PLACES_KEPT) note.places.push(place);
  }

  /** Leaves out a bad row, or throws. Any other error is thrown as it is. */
  reject(error: unknown): void {
    if (!(error instanceof BadRowError)) throw error;
    if (!this.onBadRow) {
      const remedy = 'To publish the good rows and list the others, give --skip-bad-rows.';
      throw new InputError(`${error.message}\n${remedy}`, { cause: error });
    }
    this.add(error.input, `line ${error.line}`, 'that cannot be stored', true);
    this.onBadRow(error.message);
  }

  /** Reads one row, and gives undefined if the row is bad and is left out. */
  attempt<T>(read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      this.reject(error);
      return undefined;
    }
  }
}

export function describeNote({ file, what, skipped, count, places }: Note): string {
  const more = count > places.length ? ` and ${count - places.length} more` : '';
  const where = `${places.join(', ')}${more}`;
  return skipped
    ? `${file}: skipped ${counted(count, 'row')} ${what} (${where})`
    : `${file}: ${what} (${where})`;
}
