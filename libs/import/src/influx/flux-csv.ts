import { quote } from '#readings';
import { type Delimiter, DELIMITERS, headRows, type Row, rowsOf } from '../csv/rows';
import type { Reader } from '../files/format';
import { errorAt, headOf, type Input } from '../files/input';
import { BadRowError, type Notes } from '../files/notes';
import type { ImportOptions, Pair } from '../files/options';
import { type Point, pointsReader } from './points';

const NEEDED = ['_time', '_field', '_value'];
const ANNOTATION = /^#(group|datatype|default)\b/;

const isHeader = ({ cells }: Row): boolean => NEEDED.every((name) => cells.includes(name));

/** InfluxDB keeps names that start with an underscore for itself, and adds `result` and `table`. */
const isTag = (name: string): boolean => !/^(|_.*|result|table)$/.test(name);

/** A result is a series of tables, and each may have annotations and a header of its own. */
async function* pointsOf(
  input: Input,
  delimiter: Delimiter,
  timeColumn: string,
  notes: Notes,
): AsyncGenerator<Point> {
  let header: Row | undefined;
  let defaults: readonly string[] = [];
  let nextDefaults: readonly string[] | undefined;
  for await (const rows of rowsOf(input, delimiter))
    for (const row of rows) {
      const { line, cells } = row;
      if (ANNOTATION.test(cells[0])) {
        if (cells[0] === '#default') nextDefaults = cells;
        nextDefaults ??= [];
      } else if (isHeader(row)) {
        header = row;
        defaults = nextDefaults ?? [];
        nextDefaults = undefined;
      } else if (!header) {
        notes.add(input, `line ${line}`, 'above the table', true);
      } else if (
        nextDefaults ||
        (cells.slice(0, 3).includes('error') && cells.includes('reference'))
      ) {
        // A query that fails midway ends its result with a table of the error.
        throw errorAt(
          input,
          `line ${line}`,
          `a table has the columns ${quote(cells.filter(Boolean).join())} and not ${NEEDED.join(', ')}, so the export may be cut short; export again, or remove that table`,
        );
      } else if (
        cells.length < header.cells.findLastIndex(Boolean) + 1 ||
        cells.slice(header.cells.length).some(Boolean)
      ) {
        const problem = `the row has ${cells.length} cells, but line ${header.line} has ${header.cells.length}; export again, or correct it`;
        notes.reject(new BadRowError(input, line, problem));
      } else {
        const pairs = header.cells.map((name, at): Pair => [name, cells[at] || defaults[at] || '']);
        const cell = (wanted: string): string => pairs.find(([name]) => name === wanted)?.[1] ?? '';
        yield {
          line,
          measurement: cell('_measurement'),
          tags: pairs.filter(([name]) => isTag(name)),
          fields: [[cell('_field'), cell('_value')]],
          time: cell(timeColumn),
        };
      }
    }
}

/**
 * Reads the CSV of a Flux query, which has a row for each field. It gives undefined for any other file, and
 * for one that `--field` reads as a plain table by naming the column of values itself.
 */
export async function openFluxCsv(
  input: Input,
  options: ImportOptions,
): Promise<Reader | undefined> {
  if (options.field?.some(([, column]) => /^(_value|\d+)$/.test(column))) return undefined;
  const head = await headOf(input);
  if (!head.includes('_field')) return undefined;
  const delimiter = DELIMITERS.find((tried) => headRows(head, tried).some(isHeader));
  return (
    delimiter &&
    pointsReader(input, options, (notes) =>
      pointsOf(input, delimiter, options.time ?? '_time', notes),
    )
  );
}
