import { UsageError } from '#common';
import { quote } from '#readings';
import type { FileFormat } from '../files/format';
import type { Notes } from '../files/notes';
import { openFluxCsv } from '../influx/flux-csv';
import { mappedTable } from '../mapped/table';
import { checkRequired } from '../rows/fields';
import { messagesOf } from '../rows/messages';
import { CellReader } from '../csv/cells';
import { ReadingScanner } from '../csv/readings';
import { spanReaderFor } from '../csv/spans';
import { findTable, timeText, usedColumnsOf } from '../csv/table';

function noteColumns({ input, table, options }: CellReader, notes: Notes): void {
  const used = usedColumnsOf(table);
  const fieldColumn = table.header?.cells.indexOf('_field') ?? -1;
  if (fieldColumn !== -1 && !used.includes(fieldColumn)) {
    notes.add(
      input,
      '"_field"',
      'the rows of all fields are taken as one; to take one field, give --field NAME=FIELD',
    );
  }
  if (options.measurement !== undefined) {
    notes.add(input, '--measurement', 'this is a plain table, so all of its rows are taken');
  }
  if (options.field || options.rowMapping) return;
  table.header?.cells.forEach((cell, index) => {
    if (cell === '' || used.includes(index)) return;
    notes.add(input, quote(cell), 'columns are left out unless --field or --tag names them');
  });
}

/** Sluice's export has the times as stored. Shifting them again would store each reading twice. */
function checkMarksAreGiven({ input, table, options }: CellReader): void {
  const { usualMarks, timestampMarks } = options;
  const header = table.header?.cells ?? [];
  const looksExported = header[0] === 'device' && header.includes('timestamp');
  if (!looksExported || usualMarks !== 'end' || timestampMarks !== undefined) return;
  throw new UsageError(
    `${input.name} has the columns of \`sluice export\`, whose times TIMESTAMP_MARKS=end would shift a second time; give --timestamp-marks start if it is an export, or else end`,
  );
}

/** Opening learns how the file is written. Its rows are then read as messages in Sluice's form. */
export const csv: FileFormat = {
  async open(input, options) {
    const { rowMapping } = options;
    const flux = !rowMapping && (await openFluxCsv(input, options));
    if (flux) return flux;
    const found = await findTable(input, options);
    const table = rowMapping ? await mappedTable(input, found, rowMapping, options) : found;
    const fieldNames = table.fields.map(({ name }) => name);
    // A mapping's readings have been checked one by one.
    if (!rowMapping) checkRequired(input.name, fieldNames, options);
    const startOfSpan = spanReaderFor(table.sample.map(({ cells }) => timeText(cells, table)));
    // A span gives its own start, whichever edge other times mark.
    if (startOfSpan) options = { ...options, timestampMarks: 'start' };
    const cells = new CellReader(input, table, options, startOfSpan);
    checkMarksAreGiven(cells);
    return (notes) => {
      const pass = { input, options, notes };
      noteColumns(cells, notes);
      return messagesOf(new ReadingScanner(cells, pass).readings(), fieldNames, pass);
    };
  },
};
