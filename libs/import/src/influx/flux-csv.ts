// The CSV of a Flux query has a row for each field.
import { quote } from '#readings';
import { type Delimiter, DELIMITERS, headRows, type Row, rowsOf } from '../csv/rows';
import type { InputFile } from '../files/input-file';
import type { Recorded } from '../files/message';
import type { Spool } from '../files/spool';
import { PointReader } from './points';

const NEEDED = ['_time', '_field', '_value'];
const ANNOTATION = /^#(group|datatype|default)\b/;

const isHeader = ({ cells }: Row): boolean => NEEDED.every((name) => cells.includes(name));

/** InfluxDB keeps names that start with an underscore for itself, and adds `result` and `table`. */
const isTag = (name: string): boolean => !/^(|_.*|result|table)$/.test(name);

/**
 * It is undefined for any other file, and for one that `--field` reads as a plain table by naming
 * the column of values itself.
 */
export function fluxDelimiterOf({ options }: InputFile, head: string): Delimiter | undefined {
  if (options.field?.some(([, column]) => /^(_value|\d+)$/.test(column))) return undefined;
  if (!head.includes('_field')) return undefined;
  return DELIMITERS.find((tried) => headRows(head, tried).some(isHeader));
}

/** A result is a series of tables, and each may have annotations and a header of its own. */
export async function readFluxCsv(file: InputFile, delimiter: Delimiter): Promise<Spool<Recorded>> {
  const points = new PointReader(file);
  let header: Row | undefined;
  let defaults: readonly string[] = [];
  let nextDefaults: readonly string[] | undefined;

  function read(row: Row): void {
    const { line, cells } = row;
    const isError = cells.slice(0, 3).includes('error') && cells.includes('reference');
    if (ANNOTATION.test(cells[0])) {
      if (cells[0] === '#default') nextDefaults = cells;
      nextDefaults ??= [];
    } else if (isHeader(row)) {
      header = row;
      defaults = nextDefaults ?? [];
      nextDefaults = undefined;
    } else if (!header) {
      file.skip(line, 'above the table');
    } else if (nextDefaults || isError) {
      // A query that fails midway ends its result with a table of the error.
      throw file.error(
        line,
        `a table has the columns ${quote(cells.filter(Boolean).join())} and not ${NEEDED.join(', ')}, so the export may be cut short; export again, or remove that table`,
      );
    } else if (
      cells.length <= header.cells.findLastIndex(Boolean) ||
      cells.slice(header.cells.length).some(Boolean)
    ) {
      const problem = `the row has ${cells.length} cells, but line ${header.line} has ${header.cells.length}; export again, or correct it`;
      file.reject(line, problem);
    } else {
      const pairs = header.cells.map(
        (name, at) => [name, cells[at] || defaults[at] || ''] as const,
      );
      const cell = (wanted: string): string => pairs.find(([name]) => name === wanted)?.[1] ?? '';
      points.add({
        line,
        measurement: cell('_measurement'),
        tags: new Map(pairs.filter(([name]) => isTag(name))),
        fields: new Map([[cell('_field'), cell('_value')]]),
        time: cell(file.options.time ?? '_time'),
      });
    }
  }

  for await (const rows of rowsOf(file, delimiter)) rows.forEach(read);
  return points.finish();
}
