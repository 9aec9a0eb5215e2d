import { extname } from 'node:path';
import { isReservedKey, JOB_TOTAL_ATTRIBUTE } from '#readings';
import type { InputFile } from '../files/input-file';
import { parseJson, type Recorded, wholeMessage } from '../files/message';
import { linesOf } from '../files/text';
import { jsonValuesOf } from './values';

/** Whether the messages are the values of a JSON document, or one to a line. */
type Framing = 'json' | 'ndjson';

export function framingOf(name: string, head: string): Framing {
  const [first = '', second = ''] = head.match(/\S.*/g) ?? [];
  const opensDocument = /^(\{\s*|\[.*(?<!\]\s*))$/.test(first);
  if (/\.(ndjson|jsonl)$/i.test(name)) return opensDocument ? 'json' : 'ndjson';
  // Either line may be a bad message, which must not hide that the others are whole.
  const isLines = [first, second].some((line) => /^[{[]/.test(line) && parseJson(line));
  return second !== '' && isLines && !opensDocument ? 'ndjson' : 'json';
}

export const isJson = (name: string, head: string): boolean =>
  /json/i.test(extname(name)) || /^\s*(\{|\[\s*[{[\]])/.test(head);

/** Says why a recorded attribute is not sent again. A worker discards a cancelled job's messages unread. */
function whyLeftOut(key: string, { options }: InputFile): string | undefined {
  if (isReservedKey(key)) return 'attributes that start with goog are reserved, and are left out';
  if (key !== options.jobAttribute && key !== JOB_TOTAL_ATTRIBUTE) return undefined;
  return 'the attributes of an earlier job are left out, since it may have been cancelled';
}

/** With `--input-format pubsub`, every value must be a whole Pub/Sub message. Otherwise any may be. */
function messageOf(file: InputFile, text: string, where: number | string): Recorded {
  const isPulled = file.options.inputFormat === 'pubsub';
  const value = parseJson(text);
  const whole = wholeMessage(value, isPulled);
  if (whole) {
    const entries = Object.entries(whole.attributes);
    const reasons = entries.map(([key]) => whyLeftOut(key, file));
    for (const why of new Set(reasons)) if (why) file.note(where, why);
    const attributes = Object.fromEntries(entries.filter((_, at) => !reasons[at]));
    return { ...whole, attributes, where };
  }
  if (isPulled) {
    throw file.error(
      where,
      'this is not a Pub/Sub message with its data in base64; leave out --input-format to publish it as a body',
    );
  }
  if (value === undefined) file.note(where, 'not valid JSON, so published as it is');
  return { data: Buffer.from(text), attributes: {}, where };
}

export async function* jsonMessagesOf(file: InputFile, framing: Framing): AsyncGenerator<Recorded> {
  if (framing === 'json') {
    let count = 0;
    for await (const text of jsonValuesOf(file)) yield messageOf(file, text, `message ${++count}`);
    return;
  }
  for await (const lines of linesOf(file)) {
    // Trimming also drops the byte order mark that joining files leaves in the middle.
    for (const { text, line } of lines) if (text.trim()) yield messageOf(file, text.trim(), line);
  }
}
