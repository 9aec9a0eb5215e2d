import { readFile, rename, rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import {
  EXTENSION,
  FILE_MODE,
  filesIn,
  megabytesIn,
  syncDirectory,
  uniquePart,
  unlessMissing,
} from './directory';
import { type DeadLetter, fromLine } from '../model/letter';
import { BATCH_LETTERS, type DeadLetterSource, type Settle, type Visit } from '../model/source';

const NEWLINE = Buffer.from('\n');
const LINE_START = '{"version":';

interface Line {
  readonly bytes: Buffer;
  /** Undefined if it cannot be read. */
  readonly letter: DeadLetter | undefined;
}

/** A crash leaves the start of a line, or zeros. Its message was not acked, so it comes again. */
function isTorn(text: string): boolean {
  return LINE_START.startsWith(text.slice(0, LINE_START.length).replace(/\0.*/s, ''));
}

function linesOf(file: Buffer): Line[] {
  const lines: Line[] = [];
  for (let start = 0; start < file.length;) {
    const end = file.indexOf(NEWLINE, start);
    const bytes = file.subarray(start, end < 0 ? file.length : end);
    start += bytes.length + 1;
    // `trim` also takes an editor's byte order mark and carriage return.
    const text = bytes.toString().trim();
    if (text === '') continue;
    try {
      lines.push({ bytes, letter: fromLine(text) });
    } catch {
      if (end >= 0 || !isTorn(text)) lines.push({ bytes, letter: undefined });
    }
  }
  return lines;
}

function* batchesOf(lines: readonly Line[]): Generator<DeadLetter[]> {
  const letters = lines.flatMap(({ letter }) => letter ?? []);
  for (let at = 0; at < letters.length; at += BATCH_LETTERS) {
    yield letters.slice(at, at + BATCH_LETTERS);
  }
}

/** The dead letters in a directory. Workers may go on writing there. */
export class FileSource implements DeadLetterSource {
  readonly name: string;
  warnings: string[] = [];

  constructor(directory: string) {
    this.name = resolve(directory);
  }

  async hasLetters(): Promise<boolean> {
    return (await megabytesIn(this.name)) > 0;
  }

  async read(visit: Visit): Promise<void> {
    this.warnings = [];
    for (const { path } of await filesIn(this.name)) {
      for (const batch of batchesOf((await this.load(path)) ?? [])) await visit(batch);
    }
  }

  async removeSettled(settle: Settle): Promise<void> {
    this.warnings = [];
    for (const file of await filesIn(this.name)) {
      // Renaming the file makes its worker start another. The new name keeps the extension, so
      // the letters are still found if this command is interrupted.
      const stem = file.path.slice(0, -EXTENSION.length).replace(/\.r[0-9a-f]{12}$/, '');
      const path = `${stem}.r${uniquePart()}${EXTENSION}`;
      await rename(file.path, path).catch(unlessMissing);
      const lines = await this.load(path);
      if (!lines) continue;
      const settled = new Set<DeadLetter | undefined>();
      for (const batch of batchesOf(lines)) {
        for (const letter of await settle(batch)) settled.add(letter);
      }
      const kept = lines.filter(({ letter }) => !settled.has(letter));
      if (kept.length === 0) await rm(path, { force: true });
      else if (settled.size > 0) await replace(path, kept);
      await syncDirectory(this.name);
    }
  }

  private async load(path: string): Promise<Line[] | undefined> {
    const file = await readFile(path).catch(unlessMissing);
    const lines = file && linesOf(file);
    const unreadable = lines?.filter(({ letter }) => !letter).length;
    if (unreadable) {
      this.warnings.push(
        `${path}: ${unreadable} of its lines cannot be read as version 1 dead letters in UTF-8, and stay as they are`,
      );
    }
    return lines;
  }
}

async function replace(path: string, lines: readonly Line[]): Promise<void> {
  const draft = `${path}.tmp`;
  const text = Buffer.concat(lines.flatMap(({ bytes }) => [bytes, NEWLINE]));
  try {
    await writeFile(draft, text, { flag: 'wx', mode: FILE_MODE, flush: true });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}
