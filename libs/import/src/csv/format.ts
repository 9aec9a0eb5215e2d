import { quote } from '#readings';
import type { FileFormat } from '../files/format';
import type { Notes } from '../files/notes';
import { openFluxCsv } from '../influx/flux-csv';
import { messagesOf } from '../rows/messages';
import { CellReader } from './cells';
import { settleConventions } from './conventions';
import { ReadingScanner } from './readings';
import { findTable, usedColumnsOf } from './table';

function noteColumns({ input, table, options }: CellReader, notes: Notes): void {
  if (options.field) return;
  const used = usedColumnsOf(table);
  table.header?.cells.forEach((cell, index) => {
    if (cell === '' || used.includes(index)) return;
    notes.add(input, quote(cell), 'columns are left out unless --field or --tag names them');
  });
}

/** Opening learns how the file is written. Its rows are then read as messages in Sluice's form. */
export const csv: FileFormat = {
  async open(input, options) {
    const flux = await openFluxCsv(input, options);
    if (flux) return flux;
    const table = await findTable(input, options);
    const conventions = await settleConventions(input, table, options);
    const cells = new CellReader(input, table, conventions, options);
    const fieldNames = table.fields.map(({ name }) => name);
    return (notes) => {
      const pass = { input, options, notes };
      noteColumns(cells, notes);
      return messagesOf(new ReadingScanner(cells, pass), fieldNames, pass);
    };
  },
};
