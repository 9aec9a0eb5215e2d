import {
  decodeEvents,
  EVENT_KINDS,
  type EventKind,
  type Fault,
  formatMinute,
  lowerBound,
  type Run,
} from '#readings';
import { BatchWriter, type BatchWriterOptions, type Slice, type Span } from '#storage';
import type { Cache } from '../cache/cache';
import { nothingMissing, type CacheReader } from '../cache/reader';
import { eventChanges, type Findings } from '../compute/findings';
import type { Marks } from './marks';

/** A span for which something was not stored, and never will be. */
export interface RefusedWindow extends Span {
  readonly fault: Fault;
}

/** Brings the stored events in line with what computing a tier has found. */
export class EventWriter {
  /** How many of each kind were stored. */
  readonly counts = Object.fromEntries(EVENT_KINDS.map((k) => [k, 0])) as Record<EventKind, number>;
  private readonly batchWriter: BatchWriter;

  constructor(
    private readonly options: BatchWriterOptions & { readonly cache: Cache },
    private readonly reader: CacheReader,
    private readonly marks: Marks,
  ) {
    this.batchWriter = new BatchWriter('events', options);
  }

  /** Tells whether anything had to be written. */
  async write({ found }: Findings, refused: RefusedWindow[]): Promise<boolean> {
    if (found.length === 0) return false;
    // A series that has been refused would only be refused again.
    const hopeless = new Set(refused.filter(isRefusedEvent).map(({ series }) => series.key));
    const slices = await this.changes(found.filter(({ series }) => !hopeless.has(series.key)));
    if (slices.length === 0) return false;
    const onWritten = (done: readonly Slice[], fault?: Fault): void => {
      if (fault) refused.push(...done.map((slice) => this.refusal(slice, fault)));
    };
    await this.marks.whileWritingEvents(() => this.batchWriter.deliver({ slices, onWritten }));
    return true;
  }

  private async changes(found: Findings['found']): Promise<Slice[]> {
    const { layout, store, cache } = this.options;
    const horizon = await store.horizon('events');
    const slices: Slice[] = [];
    for (let left = found; left.length > 0;) {
      const missing = nothingMissing();
      const unfinished: Findings['found'] = [];
      for (const own of left) {
        const known = cache.of('events', own.series);
        const isKnown = known.covers(own.from, own.to);
        if (!isKnown) missing.events.push(own);
        if (!isKnown || missing.contextMinutes > MOST_ROWS_AT_ONCE) {
          unfinished.push(own);
          continue;
        }
        const stored = known.slice(own.series, own.from, own.to);
        const run = eventChanges(layout, stored, own);
        missing.contextMinutes += stored.minutes.length + run.minutes.length;
        this.count(run, stored);
        const from = lowerBound(run.minutes, horizon);
        if (from < run.minutes.length) slices.push({ run, from, to: run.minutes.length });
      }
      await this.reader.fetch(0, missing);
      left = unfinished;
    }
    return slices;
  }

  /** An event is counted when it is new, and not each time that it grows. */
  private count(changes: Run, stored: Run): void {
    if (changes.minutes.length === 0) return;
    const keysOf = (run: Run): [string, EventKind][] =>
      decodeEvents(this.options.layout.fields, run).map(({ kind, field, minute }) => [
        `${kind} ${field} ${minute}`,
        kind,
      ]);
    const old = new Map(keysOf(stored));
    for (const [key, kind] of keysOf(changes)) if (!old.has(key)) this.counts[kind]++;
  }

  private refusal({ run, from, to }: Slice, fault: Fault): RefusedWindow {
    const { measurement } = this.options.layout.events;
    const [first, last] = [run.minutes[from], run.minutes[to - 1]];
    const detail = `${EVENT_REFUSED} ${measurement} at ${formatMinute(first)}: ${fault.detail}`;
    const { series } = run;
    return { series, from: first, to: last + 1, fault: { reason: 'rollup-refused', detail } };
  }
}

/** Comparing more rows than this in one step would hold up the event loop. */
const MOST_ROWS_AT_ONCE = 50_000;
const EVENT_REFUSED = 'an event was not stored in';

const isRefusedEvent = ({ fault }: RefusedWindow): boolean =>
  fault.detail.startsWith(EVENT_REFUSED);
