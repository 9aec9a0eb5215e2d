import { pipeline } from 'node:stream/promises';
import Parser from 'stream-json/Parser';
import Verifier from 'stream-json/utils/Verifier';
import { InputError } from '#common';
import { isObject } from '#readings';
import type { InputFile } from '../files/input-file';
import { MAX_MESSAGE_BYTES, parseJson } from '../files/message';
import { parsedBy, textOf } from '../files/text';

interface Token {
  readonly name: string;
  readonly value?: string | boolean | null;
}

const BRACKETS: Partial<Record<string, string>> = {
  startObject: '{',
  endObject: '}',
  startArray: '[',
  endArray: ']',
};

/** The later records of a SenML pack (RFC 8428) depend on its first, so a pack is not split. */
function isSenmlRecord(text: string): boolean {
  const record = parseJson(text);
  const keys = isObject(record) ? Object.keys(record) : [];
  return (
    keys.some((key) => key === 'bn' || key === 'n') &&
    keys.every((key) => /^(b[ntuvs]|bver|[nuvst]|v[sbd]|ut|ct|.*_)$/.test(key))
  );
}

/** Joins tokens into the text of each message. Numbers stay as written, so none is rounded. */
class Splitter {
  readonly texts: string[] = [];
  text = '';
  private depth = 0;
  /** Messages lie at depth 1 inside an array of them, and otherwise at depth 0. */
  private messageDepth = 0;
  private atFirstElement = false;
  private needsComma = false;

  take({ name, value }: Token): void {
    const opens = name.startsWith('start');
    const closes = name.startsWith('end');
    if (name === 'startArray' && this.depth === 0) {
      this.depth = this.messageDepth = 1;
      this.atFirstElement = true;
      return;
    }
    if (closes && this.depth === this.messageDepth) {
      this.depth = this.messageDepth = 0;
      this.atFirstElement = false;
      return;
    }
    if (this.needsComma && !closes) this.text += ',';
    this.text += BRACKETS[name] ?? (name === 'numberValue' ? String(value) : JSON.stringify(value));
    if (name === 'keyValue') this.text += ':';
    this.needsComma = !opens && name !== 'keyValue';
    this.depth += Number(opens) - Number(closes);
    if (this.depth === this.messageDepth) this.finishValue();
  }

  private finishValue(): void {
    if (this.atFirstElement && isSenmlRecord(this.text)) {
      this.text = `[${this.text}`;
      this.messageDepth = 0;
    } else {
      this.texts.push(this.text);
      this.text = '';
      this.needsComma = false;
    }
    this.atFirstElement = false;
  }
}

/** The parser does not know where it is, so a second reading finds the line. */
async function syntaxError(file: InputFile): Promise<Error> {
  const verified = pipeline(textOf(file), new Verifier({ jsonStreaming: true }));
  const where = await verified.catch((error: unknown) => error as { line?: number; pos?: number });
  return file.error(
    where?.line ?? 1,
    `this is not valid JSON, at character ${where?.pos ?? 1}; mend it, or give --input-format ndjson to publish each line as it is, or raw for the whole file`,
  );
}

/** Gives the text of each value in a JSON file, or of each element where the value is an array. */
export async function* jsonValuesOf(file: InputFile): AsyncGenerator<string> {
  const splitter = new Splitter();
  const parser = new Parser({ jsonStreaming: true, streamValues: false });
  for await (const tokens of parsedBy<Token>(parser, file, () => syntaxError(file))) {
    for (const token of tokens) splitter.take(token);
    if (splitter.text.length > MAX_MESSAGE_BYTES * 2) {
      throw new InputError(`${file.name} holds a message over Pub/Sub's limit of 10 MB`);
    }
    yield* splitter.texts.splice(0);
  }
}
