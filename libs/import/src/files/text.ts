import type { Duplex } from 'node:stream';
import { finished } from 'node:stream/promises';
import { InputError } from '#common';
import type { InputFile } from './input-file';
import { MAX_MESSAGE_BYTES } from './message';

export interface Line {
  readonly line: number;
  readonly text: string;
}

const HEAD_CHARS = 60_000;

/** Workbooks begin as a zip archive does (.xlsx and .ods), or as an older Office file does (.xls). */
const WORKBOOK_STARTS = ['504b0304', 'd0cf11e0'];

/** Gives the file's text in pieces, without a byte order mark. */
export async function* textOf(file: InputFile): AsyncGenerator<string> {
  const { encoding = 'utf-8' } = file.options;
  const decoder = new TextDecoder(encoding, { fatal: true });
  let start: string | undefined;
  try {
    for await (const bytes of file.bytes()) {
      if (WORKBOOK_STARTS.includes((start ??= bytes.toString('hex', 0, 4)))) {
        throw new InputError(
          `${file.name} is a workbook or a zip archive; save the sheet as CSV, or unpack the archive`,
        );
      }
      yield decoder.decode(bytes, { stream: true });
    }
    yield decoder.decode();
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw cause;
    throw new InputError(
      `${file.name} is not ${encoding} text; give its encoding with --encoding, such as windows-1252, utf-16le, euc-kr or shift_jis, or --input-format raw if it is not text`,
      { cause },
    );
  }
}

/** Gives enough of the file's start to tell its format. */
export async function headOf(file: InputFile): Promise<string> {
  let head = '';
  for await (const text of textOf(file)) {
    head += text;
    if (head.length >= HEAD_CHARS) break;
  }
  return head;
}

/**
 * Gives the lines in batches, since an await costs as much as a line. `readline` is not used, because
 * in newer Node it also breaks at U+2028, a legal character in JSON text.
 */
export async function* linesOf(file: InputFile): AsyncGenerator<Line[]> {
  let line = 1;
  let rest = '';
  let endedInReturn = false;
  for await (const piece of textOf(file)) {
    const texts = piece.slice(endedInReturn && piece.startsWith('\n') ? 1 : 0).split(/\r\n?|\n/);
    endedInReturn = piece.endsWith('\r');
    texts[0] = rest + texts[0];
    rest = texts.pop() ?? '';
    yield texts.map((text) => ({ line: line++, text }));
    if (rest.length > MAX_MESSAGE_BYTES * 2) {
      throw file.error(line, "it is longer than Pub/Sub's limit of 10 MB a message");
    }
  }
  if (rest !== '') yield [{ line, text: rest }];
}

/**
 * Gives what a streaming parser makes of the file, in batches. If the parser fails, this throws the
 * error that `explain` makes, after giving all that came before the failure.
 */
export async function* parsedBy<T>(
  parser: Duplex,
  file: InputFile,
  explain: () => Error | Promise<Error>,
): AsyncGenerator<T[]> {
  const found: T[] = [];
  parser.on('data', (item: T) => found.push(item));
  const ending = finished(parser).catch((error: unknown) => error);
  for await (const piece of textOf(file)) {
    if (await new Promise((resolve) => parser.write(piece, resolve))) break;
    yield found.splice(0);
  }
  parser.end();
  const failure = await ending;
  yield found;
  if (failure) throw await explain();
}
