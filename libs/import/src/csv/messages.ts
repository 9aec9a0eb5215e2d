import { FORMAT_ATTRIBUTE, MINUTES_PER_DAY, MS_PER_MINUTE, quote } from '#readings';
import type { FileFormat } from '../files/format';
import { isoOf, type Recorded } from '../files/message';
import type { Notes } from '../files/notes';
import type { ImportOptions } from '../options';
import { CellReader } from './cells';
import { settleConventions } from './conventions';
import { type Reading, ReadingScanner, REMEMBERED_ROWS } from './readings';
import { findTable, type Table } from './table';

/** With this attribute, a worker that expects a mapping or line protocol still takes a message. */
const ATTRIBUTES = { [FORMAT_ATTRIBUTE]: 'json' };

/** Rows of one minute that fill different fields become one reading. */
function messageOf(batch: readonly Reading[], table: Table, options: ImportOptions): Recorded {
  const [device, ...tagValues] = batch[0].series.split('\n');
  const tags = table.tags.flatMap(({ name }, at) => (tagValues[at] ? [[name, tagValues[at]]] : []));
  const readings = new Map<number, Record<string, string | number | null>>();
  for (const { ms, values } of batch) {
    const minute = Math.floor(ms / MS_PER_MINUTE);
    const reading = readings.get(minute) ?? { timestamp: isoOf(ms) };
    table.fields.forEach(
      ({ name }, field) => (reading[name] = values[field] ?? reading[name] ?? null),
    );
    readings.set(minute, reading);
  }
  const body = {
    deviceId: options.device ?? device,
    tags: tags.length > 0 ? (Object.fromEntries(tags) as object) : undefined,
    readings: [...readings.values()],
  };
  return {
    data: Buffer.from(JSON.stringify(body)),
    attributes: ATTRIBUTES,
    place: `line ${batch[0].line}`,
    latestMs: Math.max(...batch.map(({ ms }) => ms)),
    rows: batch.length,
  };
}

/** Groups readings by series. None waits longer than clashing rows are remembered. */
async function* batchesOf(
  readings: AsyncIterable<Reading>,
  size: number,
): AsyncGenerator<Reading[]> {
  const open = new Map<string, Reading[]>();
  let count = 0;
  for await (const reading of readings) {
    const batch = open.get(reading.series) ?? [];
    if (batch.push(reading) < size) {
      open.set(reading.series, batch);
    } else {
      open.delete(reading.series);
      yield batch;
    }
    if (++count % REMEMBERED_ROWS === 0) {
      yield* open.values();
      open.clear();
    }
  }
  yield* open.values();
}

function noteColumns({ input, table, options }: CellReader, notes: Notes): void {
  for (const { name } of table.fields) {
    if (options.usageFields.some((field) => field.name === name)) continue;
    notes.add(input, `--field ${name}`, 'a worker stores a field only if USAGE_FIELDS has it');
  }
  if (options.field) return;
  const named = [...table.fields, ...table.tags].map(({ index }) => index);
  const used = [...table.time, table.device, ...named];
  table.header?.cells.forEach((cell, index) => {
    if (cell === '' || used.includes(index)) return;
    notes.add(input, quote(cell), 'columns are left out unless --field or --tag names them');
  });
}

/** Opening learns how the file is written. Its rows are then read as messages in Sluice's form. */
export const csv: FileFormat = {
  async open(input, options) {
    const table = await findTable(input, options);
    const conventions = await settleConventions(input, table, options);
    const cells = new CellReader(input, table, conventions, options);
    const size = options.rate === undefined && options.speed === undefined ? MINUTES_PER_DAY : 1;
    return async function* (notes) {
      noteColumns(cells, notes);
      for await (const batch of batchesOf(new ReadingScanner(cells, notes), size)) {
        yield messageOf(batch, table, options);
      }
    };
  },
};
