import {
  decodeEvents,
  encodeEvents,
  EVENT_KINDS,
  type EventKind,
  type Fault,
  formatMinute,
  lowerBound,
  type Run,
} from '#readings';
import { BatchWriter, type BatchWriterOptions, type Slice, type Span } from '#storage';
import type { CacheReader } from '../cache/reader';
import type { Round } from '../cache/round';
import { cellsOfChange, eventChanges, type Found, lacksNote } from '../compute/findings';
import type { Marks } from './marks';

/** Comparing a row of events takes about as long as booking this many minutes. */
const WORK_PER_ROW = 5;
const EVENT_REFUSED = 'an event was not stored in';

/** A span for which something was not stored, and never will be. */
export interface RefusedWindow extends Span {
  readonly fault: Fault;
}

/** Brings the stored events in line with what computing a tier has found. */
export class EventWriter {
  /** How many of each kind were stored. One that only grows is not counted again. */
  readonly counts = Object.fromEntries(EVENT_KINDS.map((k) => [k, 0])) as Record<EventKind, number>;
  private readonly batchWriter: BatchWriter;

  constructor(
    private readonly options: BatchWriterOptions,
    private readonly reader: CacheReader,
    private readonly marks: Marks,
  ) {
    this.batchWriter = new BatchWriter('events', options);
  }

  /** Tells whether anything had to be written. */
  async write(found: readonly Found[], refused: RefusedWindow[]): Promise<boolean> {
    if (found.length === 0) return false;
    // A series that has been refused would only be refused again.
    const hopeless = new Set(
      refused
        .filter(({ fault }) => fault.detail.startsWith(EVENT_REFUSED))
        .map(({ series }) => series.key),
    );
    const horizon = await this.options.store.horizon('events');
    const runs = await this.reader.inRounds(
      found.filter(({ series }) => !hopeless.has(series.key)),
      (own, round) => this.rowsToWrite(own, round),
      { tier: 0 },
    );
    const slices = runs
      .map((run) => ({ run, from: lowerBound(run.minutes, horizon), to: run.minutes.length }))
      .filter(({ from, to }) => from < to);
    if (slices.length === 0) return false;
    const onWritten = (done: readonly Slice[], fault?: Fault): void => {
      if (fault) refused.push(...done.map((slice) => this.refusal(slice, fault)));
    };
    await this.marks.whileWritingEvents(() => this.batchWriter.deliver({ slices, onWritten }));
    return true;
  }

  private rowsToWrite(found: Found, round: Round): Run | undefined {
    const { layout } = this.options;
    const { series, from, to, events, isJudged, notes = [] } = found;
    const known = round.eventsOf(from, to);
    if (round.lacks()) return undefined;
    const rows = known.slice(series, from, to);
    const changes = eventChanges(decodeEvents(layout.fields, rows), events).filter(
      ({ stored, expected }) => expected ?? (stored && isJudged(stored)),
    );
    for (const { stored, expected } of changes) {
      if (expected && expected.kind !== stored?.kind) this.counts[expected.kind]++;
    }
    round.work += WORK_PER_ROW * (rows.minutes.length + changes.length);
    return encodeEvents(layout.fields, series, [
      ...changes.flatMap(cellsOfChange),
      ...notes.filter((note) => lacksNote(layout, rows, note)),
    ]);
  }

  private refusal({ run, from, to }: Slice, fault: Fault): RefusedWindow {
    const { measurement } = this.options.layout.events;
    const [first, last] = [run.minutes[from], run.minutes[to - 1]];
    const detail = `${EVENT_REFUSED} ${measurement} at ${formatMinute(first)}: ${fault.detail}`;
    const { series } = run;
    return { series, from: first, to: last + 1, fault: { reason: 'rollup-refused', detail } };
  }
}
