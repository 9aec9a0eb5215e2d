import { createReadStream, createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { InputError } from '#common';

/** A file that can be read more than once. */
export interface Input {
  /** The name is as the user gave it. */
  readonly name: string;
  readonly path: string;
  readonly encoding?: string;
}

/** Pub/Sub's limit on a message. */
export const MAX_MESSAGE_BYTES = 10_000_000;

const HEAD_CHARS = 60_000;

export function errorAt(input: Input, place: string, problem: string): InputError {
  return new InputError(`${input.name}, ${place}: ${problem}`);
}

/** A pipe can be read only once, so it is copied to the path that `scratch` gives. */
export async function openInput(
  name: string,
  encoding: string | undefined,
  scratch: () => string,
): Promise<Input> {
  const isStdin = name === '-' || name === '/dev/stdin';
  if (!isStdin) {
    const stats = await stat(name).catch((cause: unknown) => {
      const { code, message } = cause as NodeJS.ErrnoException;
      throw new InputError(`${name}: ${code === 'ENOENT' ? 'no such file' : message}`, { cause });
    });
    if (stats.isFile()) return { name, path: name, encoding };
    if (stats.isDirectory()) throw new InputError(`${name} is a folder; name the files in it`);
  }
  const path = scratch();
  await pipeline(isStdin ? process.stdin : createReadStream(name), createWriteStream(path));
  return { name: isStdin ? 'standard input' : name, path, encoding };
}

/** Workbooks begin as a zip archive does (.xlsx and .ods), or as an older Office file does (.xls). */
const WORKBOOK_STARTS = ['504b0304', 'd0cf11e0'];

/** Gives the file's text in pieces, without a byte order mark. */
export async function* textOf({ name, path, encoding = 'utf-8' }: Input): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  let start: string | undefined;
  try {
    for await (const bytes of createReadStream(path) as AsyncIterable<Buffer>) {
      if (WORKBOOK_STARTS.includes((start ??= bytes.toString('hex', 0, 4)))) {
        throw new InputError(
          `${name} is a workbook or a zip archive; save the sheet as CSV, or unpack the archive`,
        );
      }
      yield decoder.decode(bytes, { stream: true });
    }
    yield decoder.decode();
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw cause;
    throw new InputError(
      `${name} is not ${encoding} text; give its encoding with --encoding, such as windows-1252, utf-16le, euc-kr or shift_jis, or --input-format raw if it is not text`,
      { cause },
    );
  }
}

/** Gives enough of the file's start to tell its format. */
export async function headOf(input: Input): Promise<string> {
  let head = '';
  for await (const text of textOf(input)) {
    head += text;
    if (head.length >= HEAD_CHARS) break;
  }
  return head;
}

/** `readline` is not used, because in newer Node it also breaks at U+2028, a legal character in JSON text. */
export async function* linesOf(input: Input): AsyncGenerator<{ text: string; line: number }> {
  let line = 1;
  let rest = '';
  let endedInReturn = false;
  for await (const piece of textOf(input)) {
    const texts = piece.slice(endedInReturn && piece.startsWith('\n') ? 1 : 0).split(/\r\n?|\n/);
    endedInReturn = piece.endsWith('\r');
    texts[0] = rest + texts[0];
    rest = texts.pop() ?? '';
    for (const text of texts) yield { text, line: line++ };
    if (rest.length > MAX_MESSAGE_BYTES * 2) {
      throw errorAt(input, `line ${line}`, "it is longer than Pub/Sub's limit of 10 MB a message");
    }
  }
  if (rest !== '') yield { text: rest, line };
}
