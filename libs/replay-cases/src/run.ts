import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { InputError, sleep, SluiceError, systemClock } from '#common';
import { LAYOUT_SETTINGS, layoutOf, loadSettings, VARIABLE_NAMES } from '#config';
import type { Comparison } from './comparison';
import { compareDeadLetters } from './dead-letters';
import { LETTERS_FILE, POINTS_FILE, readCase, readLines, writeLines } from './folder';
import { comparePoints, readPoints, writePoints } from './points';
import type { Scratch } from './scratch';

type Variables = Readonly<Record<string, string>>;

export interface RunningWorker {
  /** Counts the messages that have been acked. Throws if the worker has stopped. */
  acked(): number;
  /** Says what is down. */
  problems(): string[];
  stop(): Promise<void>;
}

/** The settings that these are given hold every variable, and an empty one is unset. */
export interface Programs {
  startWorker(settings: Variables): Promise<RunningWorker>;
  /** Runs `sluice replay` in a folder, and gives the number of messages that it published. */
  replay(args: readonly string[], settings: Variables, folder: string): Promise<number>;
}

export interface RunOptions {
  readonly scratch: Scratch;
  readonly programs: Programs;
  /** Rewrites the expected files that differ. */
  readonly update: boolean;
  readonly signal: AbortSignal;
  readonly warn: (warning: string) => void;
}

/** An expected file that does not, or until it was updated did not, agree with what was found. */
export interface Mismatch {
  readonly file: string;
  readonly differences: readonly string[];
}

const POLL_MS = 20;
/** A worker that acks nothing for this long is given up. */
const PATIENCE_MS = 120_000;
/**
 * Files are published within moments, but stand for what was sent at different times. Dated this far
 * apart, a file that goes back to a reading is a new sending, and one that goes on is the same.
 */
const FILES_APART_MS = 61_000;
const UNSET = Object.fromEntries(VARIABLE_NAMES.map((name) => [name, '']));

async function untilAcked(
  worker: RunningWorker,
  total: number,
  signal: AbortSignal,
): Promise<void> {
  let [acked, sinceMs] = [0, systemClock.monotonicMs()];
  while (worker.acked() < total) {
    if (worker.acked() > acked) [acked, sinceMs] = [worker.acked(), systemClock.monotonicMs()];
    if (systemClock.monotonicMs() - sinceMs > PATIENCE_MS) {
      const why = worker.problems().join('; ') || 'raise the leak rate in settings.env';
      throw new SluiceError(
        'store-failed',
        `The worker settled ${acked} of ${total} messages, and then none in ${PATIENCE_MS / 1000} s; ${why}`,
      );
    }
    await sleep(systemClock, POLL_MS, signal);
  }
}

/** Replays a case through a worker. The caller clears the scratch afterwards, whatever happens. */
export async function runCase(folder: string, options: RunOptions): Promise<Mismatch[]> {
  const { scratch, programs, update, signal } = options;
  const { messageFiles, replayOptions, warnings, ...given } = readCase(folder);
  for (const warning of warnings) options.warn(warning);
  const [pointsPath, lettersPath] = [POINTS_FILE, LETTERS_FILE].map((name) => join(folder, name));
  const isNew = !existsSync(pointsPath);
  if (isNew && !update) {
    throw new InputError(`${folder} has no ${POINTS_FILE}; --update writes one for you to review`);
  }

  const [topic, database, workFolder] = [
    await scratch.topic(),
    await scratch.database(),
    await scratch.folder(),
  ];
  const settings = {
    ...UNSET,
    ROLLUP_FLUSH_INTERVAL_MS: '50',
    ...given.settings,
    ...scratch.settings,
    PUBSUB_SUBSCRIPTION: topic,
    INFLUXDB_BUCKET: database.name,
    DEAD_LETTER_DIR: join(workFolder, 'dead-letters'),
  };
  const worker = await programs.startWorker(settings);
  try {
    let published = 0;
    const firstMs = systemClock.wallMs() - (messageFiles.length - 1) * FILES_APART_MS;
    for (const [index, file] of messageFiles.entries()) {
      const dating = [
        '--default-publish-time',
        new Date(firstMs + index * FILES_APART_MS).toJSON(),
      ];
      // The last --topic wins, so the case's options cannot lead anywhere else.
      const args = [file, ...replayOptions, ...dating, '--topic', topic];
      published += await programs.replay(args, settings, workFolder);
      await untilAcked(worker, published, signal);
    }
  } finally {
    await worker.stop();
  }

  // The journal and Sluice's own records hold the time of the run, so they cannot be expected.
  const { resolutions } = layoutOf(loadSettings(LAYOUT_SETTINGS, { overrides: settings }).settings);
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
    return { file, differences };
  });
}
