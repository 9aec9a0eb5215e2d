import { InputError } from '#common';
import { quote, type Value } from '#readings';
import type { Column } from './columns';
import type { Sheet, SheetRow } from './files';
import { type Cell, plain } from './table';

/** Two totals of the same readings may differ by this share, as floats are added in another order. */
const TOLERANCE = 1e-9;
/** A total has about this many digits that are true, so its change has none beyond them. */
const TRUE_DIGITS = 12;

const ADDED_BY_FLAGS = /^(device|account|from|to|band)$|_(peak|estimated|before)$/;

type TotalsColumn = Column<never>;

interface EarlierRow {
  readonly row: SheetRow;
  readonly values: readonly (Value | null)[];
}

/** Compares rows of totals with those of an earlier output of the same command. */
export class Changes {
  /** The names of the columns that it adds after the values. */
  readonly added: readonly string[];
  /** The earlier rows that no present one has been compared with yet, by their labels. */
  private readonly unmatched = new Map<string, EarlierRow>();

  /** Throws an `InputError` if the earlier output does not fit, before any row has been printed. */
  constructor(
    earlier: Sheet,
    /** The columns that say what a row is about. */
    private readonly labels: readonly TotalsColumn[],
    private readonly values: readonly TotalsColumn[],
  ) {
    const names = [...labels, ...values].map(({ name }) => name);
    this.added = values.flatMap(({ name, holds }) =>
      holds === 'time' ? [] : [`${name}_before`, `${name}_change`],
    );
    // A tag may have been added since.
    const lacking = [...labels, ...values].find(
      ({ name, namedAfter }) =>
        namedAfter !== 'tag' && earlier.rows.length > 0 && !earlier.has(name),
    );
    // A column that someone has added is passed over, but not one that another flag would add.
    const foreign = earlier.header.find(
      (name) => ADDED_BY_FLAGS.test(name) && !names.includes(name),
    );
    if (lacking ?? foreign) {
      throw new InputError(
        `${earlier.name} ${lacking ? 'lacks' : 'has'} the column ${quote(lacking?.name ?? foreign)}, so it is not an output of this command; give the flags that made it`,
      );
    }
    const columns = values.map((column) => valuesIn(earlier, column));
    for (const [at, row] of earlier.rows.entries()) {
      const key = JSON.stringify(
        labels.map(({ name, holds }) => (holds === 'time' ? row.instant(name) : row.label(name))),
      );
      const twin = this.unmatched.get(key);
      if (twin) throw row.error(`it is about the same as line ${twin.row.line}; keep one of them`);
      this.unmatched.set(key, { row, values: columns.map((column) => column[at]) });
    }
  }

  /** Gives the row with its changes, or nothing if its values are as they were. */
  compare(cells: readonly Cell[]): Cell[][] {
    const { labels, values } = this;
    const key = JSON.stringify(cells.slice(0, labels.length).map((cell) => comparable(cell) ?? ''));
    const before = this.unmatched.get(key)?.values;
    this.unmatched.delete(key);
    const end = labels.length + values.length;
    const now = cells.slice(labels.length, end).map(comparable);
    if (before?.every((old, at) => isSame(now[at], old))) return [];
    return [cells.toSpliced(end, 0, ...this.changesOf(now, before ?? []))];
  }

  /**
   * The earlier rows that the totals no longer have. Call it once they have all been compared.
   * If only some devices were asked for, the rows of the others are not gone.
   */
  gone(devices: readonly string[] | undefined): Cell[][] {
    const isByDevice = this.labels.some(({ name }) => name === 'device');
    const asked = devices && isByDevice ? new Set(devices) : undefined;
    const rows = [...this.unmatched.values()].filter(
      ({ row }) => asked?.has(row.text('device')) ?? true,
    );
    return rows.map(({ row, values }) => [
      ...this.labels.map(({ name, holds }) =>
        holds === 'time' ? { iso: row.text(name) } : row.text(name) || null,
      ),
      ...values.map(() => null),
      ...this.changesOf([], values),
      0,
      null,
      '',
    ]);
  }

  private changesOf(now: readonly (Value | null)[], before: readonly (Value | null)[]): Cell[] {
    return this.values.flatMap(({ holds }, at) => {
      const [present, old] = [now.at(at) ?? null, before.at(at) ?? null];
      if (holds === 'time') return [];
      if (holds !== 'number' || (present ?? old) === null) return [old, null];
      const [a, b] = [Number(present), Number(old)];
      const wholeDigits = Math.ceil(Math.log10(Math.max(Math.abs(a), Math.abs(b), 1e-80)));
      return [old, Number((a - b).toFixed(Math.max(0, TRUE_DIGITS - wholeDigits)))];
    });
  }
}

/** A time is compared as an instant, however it is spelt. */
const comparable = (cell: Cell): Value | null =>
  typeof cell === 'object' && cell ? Date.parse(cell.iso) : plain(cell);

function valuesIn(sheet: Sheet, { name, holds }: TotalsColumn): (Value | null)[] {
  if (holds === 'number') return sheet.numbers(name);
  if (holds === 'time')
    return sheet.rows.map((row) => (row.text(name) === '' ? null : row.instant(name)));
  const texts = sheet.rows.map((row) => row.text(name) || null);
  return holds === 'bool' ? texts.map((text) => text && text.toLowerCase() === 'true') : texts;
}

function isSame(now: Value | null, old: Value | null): boolean {
  if (typeof now !== 'number' || typeof old !== 'number') return (now === '' ? null : now) === old;
  const areWhole = Number.isInteger(now) && Number.isInteger(old);
  return Math.abs(now - old) <= (areWhole ? 0 : TOLERANCE * Math.abs(now));
}
