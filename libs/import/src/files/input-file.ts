import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { counted, InputError } from '#common';
import { quote } from '#readings';
import type { ImportOptions } from './options';
import { Spool } from './spool';

/** Something that the user should know of a file, although it does not stop the run. */
export interface Note {
  readonly file: string;
  readonly what: string;
  /** It is true if the note counts rows that were left out. */
  readonly skipped: boolean;
  count: number;
  /** Only the first few places are kept, each in a form such as `line 7`. */
  readonly places: string[];
}

/** The row in hand cannot be stored. `--skip-bad-rows` leaves it out. */
export class BadRowError extends Error {}

/** The row in hand raises a doubt that a flag or a setting must settle, so it is never skipped. */
export class AmbiguityError extends Error {}

const PLACES_KEPT = 5;

const placeOf = (where: number | string): string =>
  typeof where === 'number' ? `line ${where}` : where;

/** One of a run's files, and what is found in it. A `where` is a line's number, or else words. */
export class InputFile {
  readonly notes = new Map<string, Note>();
  private readonly notedNames = new Set<string>();

  constructor(
    readonly name: string,
    /** Reads the file from its start, as often as it is called. */
    readonly bytes: () => AsyncIterable<Buffer> | Iterable<Buffer>,
    public options: ImportOptions,
  ) {}

  /** A pipe can be read only once, so it is copied. `-` is standard input. */
  static async open(name: string, options: ImportOptions): Promise<InputFile> {
    const isStdin = name === '-' || name === '/dev/stdin';
    if (!isStdin) {
      const stats = await stat(name).catch((cause: unknown) => {
        const { code, message } = cause as NodeJS.ErrnoException;
        throw new InputError(`${name}: ${code === 'ENOENT' ? 'no such file' : message}`, { cause });
      });
      if (stats.isFile()) return new InputFile(name, () => createReadStream(name), options);
      if (stats.isDirectory()) throw new InputError(`${name} is a folder; name the files in it`);
    }
    const copy = new Spool<Buffer>();
    for await (const bytes of isStdin ? process.stdin : createReadStream(name)) {
      copy.add([bytes as Buffer]);
    }
    return new InputFile(isStdin ? 'standard input' : name, () => copy.items(), options);
  }

  error(where: number | string, problem: string): InputError {
    return new InputError(`${this.name}, ${placeOf(where)}: ${problem}`);
  }

  note(where: number | string, what: string, skipped = false): void {
    const note = this.notes.get(what) ?? { file: this.name, what, skipped, count: 0, places: [] };
    this.notes.set(what, note);
    // A row that holds several readings is still one place.
    if (!skipped && note.places.at(-1) === placeOf(where)) return;
    if (note.count++ < PLACES_KEPT) note.places.push(placeOf(where));
  }

  /** Makes a note of a column or a key once, however many rows have it. */
  noteName(name: string, what: string): void {
    if (!this.notedNames.has(what + name)) this.note(quote(name), what);
    this.notedNames.add(what + name);
  }

  /** Leaves out a row that holds no reading. `what` completes "skipped 2 rows". */
  skip(line: number, what: string): void {
    this.note(line, what, true);
  }

  /** Leaves out a bad row if the user allows that, and otherwise throws. */
  reject(line: number, problem: string): void {
    if (!this.options.skipBadRows) {
      const remedy = 'To publish the good rows and list the others, give --skip-bad-rows.';
      throw this.error(line, `${problem}\n${remedy}`);
    }
    this.skip(line, 'that cannot be stored');
    this.options.onBadRow?.(this.error(line, problem).message);
  }

  /** Runs the code that reads one row, which therefore need not know the row's line to refuse it. */
  attempt(line: number, read: () => void): void {
    try {
      read();
    } catch (error) {
      if (error instanceof BadRowError) this.reject(line, error.message);
      else throw error instanceof AmbiguityError ? this.error(line, error.message) : error;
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
