import { InputError } from '#common';
import { quote, type RowValue, secondValueVerdict, toRowValue } from '#readings';
import { isoOf, type Recorded } from '../files/message';
import { Notes } from '../files/notes';
import type { ImportOptions } from '../files/options';
import { type Cell, fieldNamed, hasValue } from '../rows/fields';
import { partsOf, slotMsOf } from '../rows/reading';
import { ROW_FORMATS, type Source } from '../source/source';

/** This bounds the memory of a comparison. Further series wait for another pass. */
const ROWS_PER_PASS = 1_000_000;

const FAR_APART =
  'rows of one minute are in different files or far apart, so only the later is kept; join the files, and sort them by time';

/** The values that earlier messages gave one series, by field and slot. */
type Seen = Map<string, { file: string; ms: number; value: RowValue; message: number }>;

/**
 * Finds the rows that contradict each other but never met, since they are in different files or
 * far apart in one. Only a series with a message that goes back into its earlier times is compared.
 */
export class Overlaps {
  private readonly spans = new Map<string, { fromMs: number; toMs: number; rows: number }>();
  private readonly suspects = new Set<string>();
  private readonly slotMs: number;

  constructor(
    private readonly sources: readonly Source[],
    private readonly options: ImportOptions,
  ) {
    this.slotMs = slotMsOf(options);
  }

  see({ rows, latestMs = NaN }: Recorded): void {
    if (!rows) return;
    const span = this.spans.get(rows.series) ?? { fromMs: Infinity, toMs: -Infinity, rows: 0 };
    const fromMs = rows.earliestMs - (rows.earliestMs % this.slotMs);
    if (fromMs <= span.toMs && latestMs >= span.fromMs) this.suspects.add(rows.series);
    span.fromMs = Math.min(span.fromMs, fromMs);
    span.toMs = Math.max(span.toMs, latestMs);
    span.rows += rows.count;
    this.spans.set(rows.series, span);
  }

  async check(notes: Notes): Promise<void> {
    const group = new Map<string, Seen>();
    let rows = 0;
    for (const series of this.suspects) {
      this.suspects.delete(series);
      group.set(series, new Map());
      rows += this.spans.get(series)?.rows ?? 0;
      if (rows < ROWS_PER_PASS && this.suspects.size > 0) continue;
      let count = 0;
      for (const source of this.sources.filter(({ format }) => ROW_FORMATS.includes(format))) {
        for await (const message of source.read(new Notes())) {
          const seen = message.rows && group.get(message.rows.series);
          const folds = seen && this.compare(source.input.name, message, count++, seen);
          if (folds) notes.add(source.input, message.place, FAR_APART);
        }
      }
      group.clear();
      rows = 0;
    }
  }

  /** Throws at a contradiction. Gives whether the message replaces a value that it should join. */
  private compare(file: string, { data, rows }: Recorded, message: number, seen: Seen): boolean {
    const { readings } = JSON.parse(data.toString()) as { readings: Record<string, Cell>[] };
    let folds = false;
    for (const { timestamp, ...cells } of readings) {
      const ms = Date.parse(String(timestamp));
      for (const [name, cell] of Object.entries(cells)) {
        if (!hasValue(cell)) continue;
        const field = fieldNamed(name, this.options);
        const value = toRowValue(field, cell);
        const key = `${Math.floor(ms / this.slotMs)} ${name}`;
        const earlier = seen.get(key);
        seen.set(key, { file, ms, value, message });
        if (!earlier || earlier.message === message) continue;
        const verdict = secondValueVerdict(field.fn, earlier.value, value, ms - earlier.ms);
        folds ||= verdict === 'fold';
        if (verdict !== 'clash') continue;
        const device = this.options.device ?? partsOf(rows?.series ?? '').device;
        throw new InputError(
          `${file} gives ${name} ${quote(cell)} for ${quote(device)} at ${isoOf(ms)}, and ${earlier.file} gives ${quote(earlier.value)} for the same series and time, and only one can be stored; tell them apart with --tag, --field or --device, in a run for each, or replay a correction by itself`,
        );
      }
    }
    return folds;
  }
}
