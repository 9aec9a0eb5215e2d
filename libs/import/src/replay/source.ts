import { InputError, UsageError } from '#common';
import { MESSAGE_KEYS } from '#readings';
import { readTable } from '../csv/readings';
import { findTable } from '../csv/table';
import type { InputFile } from '../files/input-file';
import { MAX_MESSAGE_BYTES, type Recorded } from '../files/message';
import type { ImportOptions, InputFormat } from '../files/options';
import type { Spool } from '../files/spool';
import { headOf } from '../files/text';
import { fluxDelimiterOf, readFluxCsv } from '../influx/flux-csv';
import { isLineProtocol, readLineProtocol } from '../influx/line-protocol';
import { framingOf, isJson, jsonMessagesOf } from '../json/messages';
import { mappedTable } from '../mapped/table';

/** A file as messages. It gives the same ones each time that it is asked. */
export interface Source {
  readonly file: InputFile;
  /** Whether the messages are made from rows. The other formats hold messages already. */
  readonly hasRows: boolean;
  messages(): AsyncGenerator<Recorded> | Generator<Recorded>;
}

/** A file whose format is known. */
interface Recognised {
  readonly file: InputFile;
  readonly head: string;
  readonly format: InputFormat;
}

const CSV_OPTIONS = ['time', 'timeFormat', 'decimal', 'repeatedHour', 'rowMapping', 'headerLine'];
const ROW_OPTIONS = 'deviceColumn field tag gap skipBadRows timestampMarks measurement'.split(' ');

/** Tells each file's format, and reads those that hold rows. */
export async function openSources(
  files: readonly InputFile[],
  options: ImportOptions,
): Promise<Source[]> {
  const taken = options.field?.find(([name]) => MESSAGE_KEYS.includes(name));
  if (taken) throw new UsageError(`--field cannot be named ${taken[0]}, a message's own key`);
  const recognised: Recognised[] = [];
  for (const file of files) {
    const head = options.inputFormat === 'raw' ? '' : await headOf(file);
    recognised.push({ file, head, format: options.inputFormat ?? formatOf(file.name, head) });
  }
  refuseIdleFlags(recognised, options);
  const sources: Source[] = [];
  for (const each of recognised) sources.push(await sourceOf(each));
  return sources;
}

function formatOf(name: string, head: string): InputFormat {
  if (/\.[ct]sv$/i.test(name)) return 'csv';
  if (isJson(name, head)) return framingOf(name, head);
  return isLineProtocol(name, head) ? 'line-protocol' : 'csv';
}

function refuseIdleFlags(files: readonly Recognised[], options: ImportOptions): void {
  if (files.some(({ format }) => format === 'csv')) return;
  const hasRows = files.some(({ format }) => format === 'line-protocol');
  const idle = [...CSV_OPTIONS, ...(hasRows ? [] : ROW_OPTIONS)].find(
    (name) => options[name as keyof ImportOptions] !== undefined,
  );
  if (idle === undefined) return;
  const flag = idle.replace('rowMapping', 'mapping').replace(/[A-Z]/g, '-$&').toLowerCase();
  const [{ file, format }] = files;
  const remedy =
    idle === 'timestampMarks'
      ? "messages follow the worker's TIMESTAMP_MARKS, unless they have the attribute sluice-format=json"
      : 'leave it out, or give --input-format csv';
  throw new UsageError(
    `--${flag} is for CSV${ROW_OPTIONS.includes(idle) ? ' and line protocol' : ''}, but ${file.name} is read as ${format}; ${remedy}`,
  );
}

async function sourceOf({ file, head, format }: Recognised): Promise<Source> {
  if (format === 'csv' || format === 'line-protocol') {
    // Making messages of rows is costly, so it is done once.
    const made = format === 'csv' ? await readCsv(file, head) : await readLineProtocol(file);
    return { file, hasRows: true, messages: () => made.items() };
  }
  if (format === 'raw') return { file, hasRows: false, messages: () => rawMessageOf(file) };
  const framing = format === 'pubsub' ? framingOf(file.name, head) : format;
  return { file, hasRows: false, messages: () => jsonMessagesOf(file, framing) };
}

async function readCsv(file: InputFile, head: string): Promise<Spool<Recorded>> {
  const { rowMapping } = file.options;
  if (rowMapping)
    return readTable(file, await mappedTable(file, findTable(file, head), rowMapping));
  const delimiter = fluxDelimiterOf(file, head);
  return delimiter ? readFluxCsv(file, delimiter) : readTable(file, findTable(file, head));
}

/** The whole file is one message, byte for byte. */
async function* rawMessageOf(file: InputFile): AsyncGenerator<Recorded> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of file.bytes()) {
    size += piece.length;
    if (size > MAX_MESSAGE_BYTES) {
      throw new InputError(`${file.name} is over Pub/Sub's limit of 10 MB a message`);
    }
    pieces.push(piece);
  }
  yield { data: Buffer.concat(pieces), attributes: {}, where: 'the whole file' };
}
