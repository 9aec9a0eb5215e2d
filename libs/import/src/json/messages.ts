import { extname } from 'node:path';
import { isReservedKey } from '#readings';
import type { FileFormat, Reader } from '../files/format';
import { errorAt, headOf, type Input, linesOf } from '../files/input';
import { parseJson, type Recorded, wholeMessage } from '../files/message';
import type { Notes } from '../files/notes';
import { jsonValuesOf } from './values';

/** Whether the messages are the values of a JSON document, or one to a line. */
type Framing = 'json' | 'ndjson';

function framingOf(name: string, head: string): Framing {
  const [first = '', second = ''] = head.match(/\S.*/g) ?? [];
  const opensDocument = /^(\{\s*|\[.*(?<!\]\s*))$/.test(first);
  if (/\.(ndjson|jsonl)$/i.test(name)) return opensDocument ? 'json' : 'ndjson';
  // Either line may be a bad message, which must not hide that the others are whole.
  const isLines = [first, second].some((line) => /^[{[]/.test(line) && parseJson(line));
  return second !== '' && isLines && !opensDocument ? 'ndjson' : 'json';
}

function isJson(name: string, head: string): boolean {
  if (/\.[ct]sv$/i.test(name)) return false;
  return /json/i.test(extname(name)) || /^\s*(\{|\[\s*[{[\]])/.test(head);
}

/** With `isPulled`, every value must be a whole Pub/Sub message. Otherwise any may be. */
function readerOf(input: Input, framing: Framing, isPulled = false): Reader {
  const recorded = (text: string, place: string, notes: Notes): Recorded => {
    const value = parseJson(text);
    const whole = wholeMessage(value, isPulled);
    if (whole) {
      const entries = Object.entries(whole.attributes);
      const kept = entries.filter(([key]) => !isReservedKey(key));
      if (kept.length < entries.length) {
        notes.add(input, place, 'attributes that start with goog are reserved, and are left out');
      }
      return { ...whole, attributes: Object.fromEntries(kept), place };
    }
    if (isPulled) {
      throw errorAt(
        input,
        place,
        'this is not a Pub/Sub message with its data in base64; leave out --input-format to publish it as a body',
      );
    }
    if (value === undefined) notes.add(input, place, 'not valid JSON, so published as it is');
    return { data: Buffer.from(text), attributes: {}, place };
  };

  return async function* (notes) {
    if (framing === 'json') {
      let count = 0;
      for await (const text of jsonValuesOf(input))
        yield recorded(text, `message ${++count}`, notes);
      return;
    }
    for await (const { text, line } of linesOf(input)) {
      // Trimming also drops the byte order mark that joining files leaves in the middle.
      if (text.trim() !== '') yield recorded(text.trim(), `line ${line}`, notes);
    }
  };
}

const framed = (framing: Framing): FileFormat => ({
  recognises: (name, head) => isJson(name, head) && framingOf(name, head) === framing,
  open: (input) => readerOf(input, framing),
});

export const json = framed('json');
export const ndjson = framed('ndjson');
export const pubsub: FileFormat = {
  open: async (input) => readerOf(input, framingOf(input.name, await headOf(input)), true),
};
