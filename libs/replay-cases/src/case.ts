import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '#common';
import { LAYOUT_SETTINGS, layoutOf, loadSettings, VARIABLE_NAMES } from '#config';
import type { Comparison } from './comparison';
import { compareDeadLetters } from './dead-letters';
import { LETTERS_FILE, POINTS_FILE, readCase, readLines, writeLines } from './folder';
import { comparePoints, readPoints, writePoints } from './points';
import type { Scratch } from './scratch';

/** A case, with a topic and a database that were made for it. */
export interface OpenCase {
  /** For the worker and for `sluice replay`. They hold every variable, and an empty one is unset. */
  readonly settings: Readonly<Record<string, string>>;
  /** The folder in which `sluice replay` runs. */
  readonly workFolder: string;
  /** The arguments of each run of `sluice replay`, in order. */
  readonly replays: readonly (readonly string[])[];
  readonly warnings: readonly string[];
  /** Says how what is stored differs from the expected files, and with `update` rewrites them. */
  compare(): Promise<string[]>;
}

/**
 * Files are published within moments, but stand for what was sent at different times. Dated this far
 * apart, a file that goes back to a reading is a new sending, and one that goes on is the same.
 */
const FILES_APART_MS = 61_000;
const UNSET = Object.fromEntries(VARIABLE_NAMES.map((name) => [name, '']));

/** The caller clears the scratch afterwards, whatever happens. */
export async function openCase(
  folder: string,
  scratch: Scratch,
  update: boolean,
): Promise<OpenCase> {
  const { messageFiles, replayOptions, warnings, ...given } = readCase(folder);
  const [pointsPath, lettersPath] = [POINTS_FILE, LETTERS_FILE].map((name) => join(folder, name));
  const isNew = !existsSync(pointsPath);
  if (isNew && !update) {
    throw new InputError(`${folder} has no ${POINTS_FILE}; --update writes one for you to review`);
  }

  const topic = await scratch.topic();
  const database = await scratch.database();
  const workFolder = await scratch.folder();
  const settings = {
    ...UNSET,
    ROLLUP_FLUSH_INTERVAL_MS: '50',
    ...given.settings,
    ...scratch.settings,
    PUBSUB_SUBSCRIPTION: topic,
    INFLUXDB_BUCKET: database.name,
    DEAD_LETTER_DIR: join(workFolder, 'dead-letters'),
  };
  const replays = messageFiles.map((file, index) => {
    const date = new Date(Date.now() - (messageFiles.length - 1 - index) * FILES_APART_MS);
    // The last --topic wins, so the case's options cannot lead anywhere else.
    return [file, ...replayOptions, '--default-publish-time', date.toJSON(), '--topic', topic];
  });

  async function compare(): Promise<string[]> {
    // The journal and Sluice's own records hold the time of the run, so they cannot be expected.
    const { resolutions } = layoutOf(
      loadSettings(LAYOUT_SETTINGS, { overrides: settings }).settings,
    );
    const stored = await readPoints(scratch.influx, database, (name) =>
      resolutions.some(({ measurement }) => measurement === name),
    );
    const expectedLines = readLines(pointsPath);
    const reference = await scratch.database();
    if (expectedLines.length > 0) await writePoints(scratch.influx, reference, expectedLines);
    const comparisons: [string, Comparison][] = [
      [POINTS_FILE, comparePoints(await readPoints(scratch.influx, reference), stored)],
      [LETTERS_FILE, compareDeadLetters(settings.DEAD_LETTER_DIR, readLines(lettersPath))],
    ];
    return comparisons.flatMap(([file, { differences, passingLines }]) => {
      if (differences.length === 0 && !(isNew && file === POINTS_FILE)) return [];
      if (update) writeLines(join(folder, file), passingLines);
      const title = update ? 'is written (- before, + now)' : 'differs (- expected, + found)';
      return [`${file} ${title}:`, ...differences];
    });
  }
  return { settings, workFolder, replays, warnings, compare };
}
