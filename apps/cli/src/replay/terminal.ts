import { isUtf8 } from 'node:buffer';
import { createInterface } from 'node:readline';
import { type FileMessage, parseJson, type Scheduled } from '#import';
import { FORMAT_ATTRIBUTE } from '#readings';
import { write } from '../output';

/** Short lines are printed together, since each write is a call to the system. */
const WRITE_CHARS = 16_384;

export async function print(messages: AsyncIterable<Scheduled>): Promise<void> {
  let text = '';
  for await (const { message } of messages) {
    text += `${lineOf(message)}\n`;
    if (text.length < WRITE_CHARS) continue;
    await write(text);
    text = '';
  }
  await write(text);
}

/** Writes a message on one line: its body alone, or an object if it has attributes too. */
export function lineOf({ data, attributes, rows }: FileMessage & { rows?: unknown }): string {
  const text = isUtf8(data) ? data.toString() : '\0';
  // A message that was made from rows is known to be JSON on one line.
  const isJson = rows !== undefined || parseJson(text) !== undefined;
  // In JSON, line breaks and tabs can only be spacing, and other controls only text.
  const body = isJson && !rows ? text.replace(/[\r\n\t][\r\n\t ]*/g, '').trim() : text;
  const isBare = Object.keys(attributes).every((key) => key === FORMAT_ATTRIBUTE);
  if (isBare && !isJson && !/\p{Cc}/u.test(body)) return body;
  const line = isJson
    ? isBare
      ? body
      : `{"attributes":${JSON.stringify(attributes)},"body":${body}}`
    : JSON.stringify({ attributes, data: data.toString('base64') });
  return line.replace(/\p{Cc}/gu, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);
}

/** Gives true only if the user types yes. The end of input and Ctrl-C mean no. */
export async function confirm(
  question: string,
  input: NodeJS.ReadableStream = process.stdin,
  output: NodeJS.WritableStream = process.stderr,
): Promise<boolean> {
  const terminal = createInterface({ input, output });
  const answer = await new Promise<string>((resolve) => {
    terminal.on('close', () => resolve('')).question(`${question} [y/N] `, resolve);
  });
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
