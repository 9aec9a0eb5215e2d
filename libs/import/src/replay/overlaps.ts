import { InputError } from '#common';
import { quote, type RowValue, secondValueVerdict, toRowValue, type Value } from '#readings';
import type { InputFile } from '../files/input-file';
import { isoOf, type Recorded } from '../files/message';
import type { ImportOptions } from '../files/options';
import { fieldNamed, slotMsOf } from '../rows/reading';
import type { Source } from './source';

/** This bounds the memory of a comparison. Further series wait for another pass. */
const ROWS_PER_PASS = 1_000_000;

const FAR_APART =
  'rows of one minute are in different files or far apart, so only the later is kept; join the files, and sort them by time';

/** The values that earlier messages gave one series, by field and slot. */
type Seen = Map<string, { file: string; ms: number; value: RowValue; message: number }>;

interface Body {
  readonly deviceId: string;
  readonly readings: readonly Readonly<Record<string, Value | null>>[];
}

/**
 * Finds the rows that contradict each other but never met, since they are in different files or
 * far apart in one. Only a series with a message that goes back into its earlier times is compared.
 */
export class Overlaps {
  private readonly spans = new Map<string, { fromMs: number; toMs: number; rows: number }>();
  private readonly suspects = new Set<string>();

  constructor(private readonly options: ImportOptions) {}

  see({ rows, latestMs = NaN }: Recorded): void {
    if (!rows) return;
    const span = this.spans.get(rows.series) ?? { fromMs: Infinity, toMs: -Infinity, rows: 0 };
    const fromMs = rows.earliestMs - (rows.earliestMs % slotMsOf(this.options));
    if (fromMs <= span.toMs && latestMs >= span.fromMs) this.suspects.add(rows.series);
    span.fromMs = Math.min(span.fromMs, fromMs);
    span.toMs = Math.max(span.toMs, latestMs);
    span.rows += rows.count;
    this.spans.set(rows.series, span);
  }

  async check(sources: readonly Source[]): Promise<void> {
    const group = new Map<string, Seen>();
    let rows = 0;
    for (const series of this.suspects) {
      this.suspects.delete(series);
      group.set(series, new Map());
      rows += this.spans.get(series)?.rows ?? 0;
      if (rows < ROWS_PER_PASS && this.suspects.size > 0) continue;
      let count = 0;
      for (const source of sources) {
        for await (const message of source.messages()) {
          const seen = message.rows && group.get(message.rows.series);
          if (seen) this.compare(source.file, message, count++, seen);
        }
      }
      group.clear();
      rows = 0;
    }
  }

  /** Throws at a contradiction, and makes a note if the message replaces a value that it should join. */
  private compare(file: InputFile, { data, where }: Recorded, message: number, seen: Seen): void {
    const { deviceId, readings } = JSON.parse(data.toString()) as Body;
    let folds = false;
    for (const { timestamp, ...cells } of readings) {
      const ms = Date.parse(String(timestamp));
      for (const [name, cell] of Object.entries(cells)) {
        if (cell === null) continue;
        const field = fieldNamed(name, this.options);
        const value = toRowValue(field, cell);
        const key = `${Math.floor(ms / slotMsOf(this.options))} ${name}`;
        const earlier = seen.get(key);
        seen.set(key, { file: file.name, ms, value, message });
        if (!earlier || earlier.message === message) continue;
        const verdict = secondValueVerdict(field.fn, earlier.value, value, ms - earlier.ms);
        folds ||= verdict === 'fold';
        if (verdict !== 'clash') continue;
        throw new InputError(
          `${file.name} gives ${name} ${quote(cell)} for ${quote(deviceId)} at ${isoOf(ms)}, and ${earlier.file} gives ${quote(earlier.value)} for the same series and time, and only one can be stored; tell them apart with --tag, --field or --device, in a run for each, or replay a correction by itself`,
        );
      }
    }
    if (folds) file.note(where, FAR_APART);
  }
}
