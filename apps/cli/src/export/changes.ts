import { InputError } from '#common';
import { quote, type Value } from '#readings';
import { figure } from '#usage';
import type { Sheet, SheetRow } from './files';
import { type Cell, plain } from './table';

/** Two totals of the same readings may differ by this share, as floats are added in another order. */
const TOLERANCE = 1e-9;

/** The names of the columns of some totals, in their order. */
export interface TotalsShape {
  /** Those that say what a row is about. */
  readonly labels: readonly string[];
  /** The labels that are stored tags, which an earlier output may not have had yet. */
  readonly tags: readonly string[];
  readonly values: readonly string[];
  readonly closing: readonly string[];
}

const isTime = (column: string): boolean => /^(from|to)$|_peak_at$/.test(column);

/** Compares rows of totals with those of an earlier output of the same command. */
export class Changes {
  readonly header: readonly string[];
  /** The earlier rows that no present one has been compared with yet, by their labels. */
  private readonly unmatched = new Map<string, SheetRow>();
  /** The values that get a column for what they were, and one for how far they moved. */
  private readonly followed: readonly string[];

  constructor(
    earlier: Sheet,
    private readonly shape: TotalsShape,
  ) {
    const { labels, tags, values, closing } = shape;
    this.followed = values.filter((name) => !name.endsWith('_peak_at'));
    const added = this.followed.flatMap((name) => [`${name}_before`, `${name}_change`]);
    this.header = [...labels, ...values, ...added, ...closing];

    const ours = [...labels, ...values, ...closing];
    const needed = [...labels.filter((name) => !tags.includes(name)), ...values];
    const lacking =
      earlier.rows.length > 0 ? needed.find((name) => !earlier.header.includes(name)) : undefined;
    const foreign = earlier.header.find((name) => name !== '' && !ours.includes(name));
    if (lacking ?? foreign) {
      throw new InputError(
        `${earlier.name} ${lacking ? 'lacks' : 'has'} the column ${quote(lacking ?? foreign)}, so it is not an output of this command; give the flags that made it`,
      );
    }
    for (const row of earlier.rows) {
      const key = this.keyOf(labels.map((name) => row.text(name)));
      const twin = this.unmatched.get(key);
      if (twin) throw row.error(`it is about the same as line ${twin.line}; keep one of them`);
      // A value that cannot be read is refused here, before any row is printed.
      for (const name of this.followed) row.value(name);
      this.unmatched.set(key, row);
    }
  }

  /** Gives the row with its changes, or nothing if its values are as they were. */
  compare(cells: readonly Cell[]): Cell[][] {
    const { labels, values } = this.shape;
    const key = this.keyOf(cells.slice(0, labels.length).map((cell) => String(plain(cell) ?? '')));
    const before = this.unmatched.get(key);
    this.unmatched.delete(key);
    const now = new Map(values.map((name, at) => [name, plain(cells[labels.length + at])]));
    if (before && values.every((name) => isSame(name, now.get(name) ?? null, before))) return [];
    const end = labels.length + values.length;
    return [cells.toSpliced(end, 0, ...this.changesOf(now, before))];
  }

  /** The earlier rows that the totals no longer have. Call it once they have all been compared. */
  gone(): Cell[][] {
    const { labels, values } = this.shape;
    return [...this.unmatched.values()].map((before) => [
      ...labels.map((name) =>
        isTime(name) ? { iso: before.text(name) } : before.text(name) || null,
      ),
      ...values.map(() => null),
      ...this.changesOf(new Map(), before),
      0,
      null,
      '',
    ]);
  }

  private changesOf(now: ReadonlyMap<string, Value | null>, before: SheetRow | undefined): Cell[] {
    return this.followed.flatMap((name) => {
      const present = now.get(name) ?? null;
      const old =
        typeof present === 'string' ? before?.text(name) || null : (before?.value(name) ?? null);
      const [a, b] = [present ?? 0, old ?? 0];
      if (typeof a !== 'number' || typeof b !== 'number' || (present ?? old) === null)
        return [old, null];
      // The difference has no more true digits than the totals have.
      const digits = Math.max(
        0,
        11 - Math.floor(Math.log10(Math.max(Math.abs(a), Math.abs(b), 1e-80))),
      );
      return [old, Number(figure(Number((a - b).toFixed(digits))))];
    });
  }

  private keyOf(cells: readonly string[]): string {
    const { labels } = this.shape;
    return JSON.stringify(
      cells.map((text, at) => (isTime(labels[at]) ? Date.parse(text) || text : text)),
    );
  }
}

function isSame(name: string, now: Value | null, before: SheetRow): boolean {
  if (typeof now === 'string') return now === before.text(name);
  const old = before.value(name);
  if (
    typeof now !== 'number' ||
    typeof old !== 'number' ||
    (Number.isInteger(now) && Number.isInteger(old))
  )
    return now === old;
  return Math.abs(now - old) <= TOLERANCE * Math.abs(now);
}
