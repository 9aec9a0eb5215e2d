import { FORMAT_ATTRIBUTE, MINUTES_PER_DAY } from '#readings';
import { isoOf, type Recorded } from '../files/message';
import type { ImportOptions } from '../options';
import { type Cell, hasValue } from './fields';
import { partsOf, type Pass, type Reading } from './reading';
import { REMEMBERED_ROWS, Slots } from './slots';

/** With this attribute, a worker takes a message as it is: unmapped, as JSON, and not shifted again. */
const ATTRIBUTES = { [FORMAT_ATTRIBUTE]: 'json' };

type Item = Record<string, Cell>;

/** The slots of one series that go into one message. */
interface Batch {
  readonly slots: Reading[][];
  rows: number;
}

const holds = (item: Item, name: string): boolean =>
  Object.hasOwn(item, name) && hasValue(item[name]);

/** Rows of one slot that fill different fields become one reading. Each starts as `blank`. */
function itemsOf(slot: readonly Reading[], fieldNames: readonly string[], blank: Item): Item[] {
  const items: Item[] = [];
  for (const { ms, values } of slot) {
    const last = items.at(-1);
    const isTaken = (name: string, field: number): boolean =>
      last !== undefined && hasValue(values[field]) && holds(last, name);
    const item = last && !fieldNames.some(isTaken) ? last : { timestamp: isoOf(ms), ...blank };
    if (item !== last) items.push(item);
    fieldNames.forEach((name, field) => {
      if (values[field] !== undefined && !holds(item, name)) item[name] = values[field];
    });
  }
  return items;
}

function messageOf(
  { slots, rows }: Batch,
  fieldNames: readonly string[],
  options: ImportOptions,
): Recorded {
  const [[first]] = slots;
  const { device, tags } = partsOf(first.series);
  // A worker refuses a reading that lacks a required field's key, but takes null as a gap.
  const required = options.usageFields.filter((field) => field.required);
  const blank = Object.fromEntries(required.map(({ name }) => [name, null]));
  const body = {
    deviceId: options.device ?? device,
    tags: tags.length > 0 ? Object.fromEntries(tags) : undefined,
    readings: slots.flatMap((slot) => itemsOf(slot, fieldNames, blank)),
  };
  return {
    data: Buffer.from(JSON.stringify(body)),
    attributes: ATTRIBUTES,
    place: `line ${first.line}`,
    latestMs: Math.max(...slots.map((slot) => slot[slot.length - 1].ms)),
    rows,
  };
}

/** Groups slots by series. None waits for long, so that memory is bounded. */
async function* batchesOf(slots: AsyncIterable<Reading[]>, size: number): AsyncGenerator<Batch> {
  const open = new Map<string, Batch>();
  let rows = 0;
  for await (const slot of slots) {
    const [{ series }] = slot;
    const batch = open.get(series) ?? { slots: [], rows: 0 };
    batch.slots.push(slot);
    batch.rows += slot.length;
    if (batch.rows < size) {
      open.set(series, batch);
    } else {
      open.delete(series);
      yield batch;
    }
    rows += slot.length;
    if (rows >= REMEMBERED_ROWS) {
      yield* open.values();
      open.clear();
      rows = 0;
    }
  }
  yield* open.values();
}

/** A file's readings as messages in Sluice's own form, each of one series and of whole slots. */
export async function* messagesOf(
  readings: AsyncIterable<Reading>,
  fieldNames: readonly string[],
  pass: Pass,
): AsyncGenerator<Recorded, void> {
  const { input, options, notes } = pass;
  for (const name of fieldNames) {
    if (options.usageFields.some((field) => field.name === name)) continue;
    notes.add(input, `--field ${name}`, 'a worker stores a field only if USAGE_FIELDS has it');
  }
  if (options.usualMarks === 'end' && options.timestampMarks === undefined) {
    notes.add(
      input,
      'TIMESTAMP_MARKS=end',
      'each row is stored one slot before its time; what Sluice stored or exported is already so, and takes --timestamp-marks start',
    );
  }
  const size = options.rate === undefined && options.speed === undefined ? MINUTES_PER_DAY : 1;
  for await (const batch of batchesOf(new Slots(pass, fieldNames).of(readings), size)) {
    yield messageOf(batch, fieldNames, options);
  }
}
