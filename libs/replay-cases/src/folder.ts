import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse } from 'dotenv';
import { InputError, UsageError } from '#common';
import { nearMisses, readText, VARIABLE_NAMES } from '#config';

export const POINTS_FILE = 'expected.lp';
export const LETTERS_FILE = 'expected-dead-letters.txt';

/** This file runs from dist/libs/replay-cases/src. */
const PACKAGE = join(__dirname, '../../../..');

/** A case may be given a deployment's own settings, and must still touch only what was made for it. */
const IGNORED =
  /^(PUBSUB_|GOOGLE_|DEAD_LETTER_|REDIS_|HTTP_|APP_ENV$|BACKFILL_LEAK_RATE$|INFLUXDB_(URL|SHARDS|(ROLLUP_)?BUCKET|TOKEN|USERNAME|PASSWORD))/;

/** A case's input. Every path in it is absolute. */
export interface ReplayCase {
  /** In the order in which they are published. */
  readonly messageFiles: readonly string[];
  readonly settings: Readonly<Record<string, string>>;
  readonly replayOptions: readonly string[];
  readonly warnings: readonly string[];
}

const inOrder = new Intl.Collator('en', { numeric: true }).compare;

function namesIn(folder: string, kind: 'isFile' | 'isDirectory'): string[] {
  return readdirSync(folder)
    .filter((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.[kind]())
    .sort(inOrder);
}

const messageFilesIn = (folder: string): string[] =>
  namesIn(folder, 'isFile').filter((name) => name.startsWith('messages'));

/** Gives the folder if it is a case, or else each folder in it, so that none is passed over unseen. */
export function findCases(folder: string): string[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(`${folder} is not a folder; name a case, or a folder of cases`);
  }
  if (messageFilesIn(folder).length > 0) return [folder];
  const names = namesIn(folder, 'isDirectory').filter((name) => !/^(\.|node_modules$)/.test(name));
  if (names.length > 0) return names.map((name) => join(folder, name));
  throw new UsageError(`${folder} holds no case; a case is a folder with a messages* file`);
}

const textOf = (path: string): string => (existsSync(path) ? readText(path) : '');

const trimmedLines = (path: string): string[] =>
  textOf(path)
    .split('\n')
    .map((line) => line.trim());

/** Leaves out comments and empty lines. A file that does not exist has no lines. */
export const readLines = (path: string): string[] =>
  trimmedLines(path).filter((line) => line !== '' && !line.startsWith('#'));

/** Replaces a file's lines. Its comments are kept, at the top. */
export function writeLines(path: string, lines: readonly string[]): void {
  const all = [...trimmedLines(path).filter((line) => line.startsWith('#')), ...lines];
  if (all.length === 0 && path.endsWith(LETTERS_FILE)) rmSync(path, { force: true });
  else writeFileSync(path, all.map((line) => `${line}\n`).join(''));
}

/** A mapping is run where it lies, so that it finds the packages that it imports. */
function mappingPath(folder: string, path: string): string {
  const own = resolve(folder, path);
  return /^(\.\/)?mappings\//.test(path) && !existsSync(own) ? join(PACKAGE, path) : own;
}

export function readCase(folder: string): ReplayCase {
  const messageFiles = messageFilesIn(folder).map((name) => resolve(folder, name));
  if (messageFiles.length === 0) {
    throw new InputError(`${folder} has no messages* file; add one, such as messages.ndjson`);
  }
  const written = parse(textOf(join(folder, 'settings.env')));
  const settings = Object.fromEntries(
    Object.entries(written).filter(
      ([name]) => VARIABLE_NAMES.includes(name) && !IGNORED.test(name),
    ),
  );
  if (settings.MESSAGE_MAPPING_FILE) {
    settings.MESSAGE_MAPPING_FILE = mappingPath(folder, settings.MESSAGE_MAPPING_FILE);
  }
  // The value is the rest of the line, so it needs no quotes.
  const replayOptions = readLines(join(folder, 'replay-options.txt')).map((line) =>
    line
      .replace(/^(--[\w-]+)\s+/, '$1=')
      .replace(/(?<=^--mapping=).*/, (path) => mappingPath(folder, path)),
  );
  return { messageFiles, settings, replayOptions, warnings: nearMisses([], Object.keys(written)) };
}
