// How events lie in the rows of their tier. A row is a minute of a series, with a group of columns
// for each field. InfluxDB merges points field by field, so a write changes only the columns it has.
import { EVENT_KINDS, type EventKind, type MeterEvent } from './event';
import { numberAt, type Run, type Series } from './series';

/** The columns of each field, by the ends of their names. Times are in epoch seconds. */
const TYPES = {
  /** The event's place in `EVENT_KINDS`, counted from 1. A 0 takes the event back. */
  kind: 'int',
  from: 'int',
  to: 'int',
  amount: 'float',
  readings: 'int',
  /** The amount and the end of a `closed` event, which can lie beside any other. A 0 takes it back. */
  closed: 'float',
  until: 'int',
  /** Likewise for a `resent-total`. It reaches to the end of its span that is farther from the total. */
  doubled: 'float',
  reach: 'int',
  /** The rest are notes for workers. This is 1 at a register's odd reading: see `OddReading`. */
  odd: 'int',
  fell: 'float',
  rests: 'float',
  /** Where minutes expire, this is 1 at a reading that had none before it when it came. */
  first: 'int',
};
export type EventPart = keyof typeof TYPES;
const PARTS = Object.keys(TYPES) as EventPart[];

/** Only the fields' names and their order matter here. */
type Fields = readonly { readonly name: string }[];

export const eventColumnsOf = (fields: Fields): { name: string; int: boolean }[] =>
  fields.flatMap(({ name }) =>
    PARTS.map((part) => ({ name: `${name}_${part}`, int: TYPES[part] === 'int' })),
  );

/** The index of one of a field's columns. */
export const eventColumn = (field: number, part: EventPart): number =>
  field * PARTS.length + PARTS.indexOf(part);

/** Some of one field's columns at one minute. */
export interface EventCells {
  readonly field: number;
  readonly minute: number;
  readonly cells: Readonly<Partial<Record<EventPart, number>>>;
}

export function cellsOfEvent(event: MeterEvent): EventCells {
  const { kind, field, minute, readings } = event;
  const [from, to] = [event.from * 60, event.to * 60];
  // InfluxDB cannot store an infinite number, which the difference of two huge readings can be.
  const amount = Math.max(-Number.MAX_VALUE, Math.min(event.amount, Number.MAX_VALUE));
  if (kind === 'closed') return { field, minute, cells: { closed: amount, until: to } };
  if (kind === 'resent-total')
    return { field, minute, cells: { doubled: amount, reach: event.from < minute ? from : to } };
  const code = EVENT_KINDS.indexOf(kind) + 1;
  return { field, minute, cells: { kind: code, from, to, amount, readings } };
}

/** The column that says whether an event stands. A field has one event in each at a minute. */
const partOf = (kind: EventKind): EventPart =>
  kind === 'closed' ? 'closed' : kind === 'resent-total' ? 'doubled' : 'kind';

/** Two events of a series with the same place are stored over each other. */
export const placeOfEvent = ({ kind, field, minute }: MeterEvent): number =>
  eventColumn(field, partOf(kind)) * 2 ** 32 + minute;

/** The cells that take a stored event back. */
export const cellsWithoutEvent = ({ kind, field, minute }: MeterEvent): EventCells => ({
  field,
  minute,
  cells: { [partOf(kind)]: 0 },
});

/** The rows that store some cells. Of two values for one cell, the later one is kept. */
export function encodeEvents(fields: Fields, series: Series, all: readonly EventCells[]): Run {
  const width = fields.length * PARTS.length;
  const run: Run = { series, minutes: [], values: [] };
  for (const { field, minute, cells } of all.toSorted((a, b) => a.minute - b.minute)) {
    if (minute !== run.minutes.at(-1)) {
      run.minutes.push(minute);
      for (let column = 0; column < width; column++) run.values.push(NaN);
    }
    const first = run.values.length - width + field * PARTS.length;
    PARTS.forEach((part, offset) => {
      run.values[first + offset] = cells[part] ?? run.values[first + offset];
    });
  }
  return run;
}

/** The events that stand in some stored rows, in order of time. */
export function decodeEvents(fields: Fields, run: Run): MeterEvent[] {
  const { series, minutes, values } = run;
  const events: MeterEvent[] = [];
  minutes.forEach((minute, row) => {
    for (let field = 0; field < fields.length; field++) {
      const cell = (part: EventPart): number =>
        numberAt(values, row * fields.length * PARTS.length + eventColumn(field, part));
      const kind = cell('kind') > 0 ? EVENT_KINDS.at(cell('kind') - 1) : undefined;
      if (kind) {
        const [from, to, amount] = [cell('from') / 60, cell('to') / 60, cell('amount')];
        events.push({ kind, series, field, minute, from, to, amount, readings: cell('readings') });
      }
      if (cell('closed')) {
        const [from, to, amount] = [minute, cell('until') / 60, cell('closed')];
        events.push({ kind: 'closed', series, field, minute, from, to, amount, readings: 1 });
      }
      if (cell('doubled')) {
        const [reach, amount] = [cell('reach') / 60, cell('doubled')];
        const [from, to] = [Math.min(minute, reach), Math.max(minute + 1, reach)];
        events.push({ kind: 'resent-total', series, field, minute, from, to, amount, readings: 1 });
      }
    }
  });
  return events;
}
