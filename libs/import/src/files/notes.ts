import { counted } from '#common';
import type { Input } from './input';

export interface Note {
  readonly file: string;
  readonly what: string;
  /** Whether what it counts was left out. */
  readonly skipped: boolean;
  count: number;
  /** The first few, such as `line 7`. */
  readonly places: string[];
}

const PLACES_KEPT = 5;

/** Counts, by kind, what the user should know of the files although it does not stop the run. */
export class Notes {
  private readonly kinds = new Map<string, Note>();

  get all(): Note[] {
    return [...this.kinds.values()];
  }

  add({ name: file }: Input, place: string, what: string, skipped = false): void {
    const key = `${file}\n${what}`;
    const note = this.kinds.get(key) ?? { file, what, skipped, count: 0, places: [] };
    this.kinds.set(key, note);
    if (note.count++ < PLACES_KEPT) note.places.push(place);
  }
}

export function describeNote({ file, what, skipped, count, places }: Note): string {
  const more = count > places.length ? ` and ${count - places.length} more` : '';
  const where = `${places.join(', ')}${more}`;
  return skipped
    ? `${file}: skipped ${counted(count, 'row')} ${what} (${where})`
    : `${file}: ${what} (${where})`;
}
