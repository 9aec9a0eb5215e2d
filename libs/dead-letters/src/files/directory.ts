import { randomBytes } from 'node:crypto';
import { access, constants, mkdir, open, readdir, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { SluiceError } from '#common';

export const MIB = 1024 * 1024;
export const EXTENSION = '.ndjson';
/** Readings are personal data, so other users may not read the files. */
export const FILE_MODE = 0o640;
const DIRECTORY_MODE = 0o750;

interface LetterFile {
  readonly path: string;
  readonly bytes: number;
}

/** Ignores the error of a missing file, since other processes rename and remove files at any time. */
export function unlessMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  return undefined;
}

export const uniquePart = (): string => randomBytes(6).toString('hex');

/** Oldest first. A directory that does not exist has none. */
export async function filesIn(directory: string): Promise<LetterFile[]> {
  const names = (await readdir(directory).catch(unlessMissing)) ?? [];
  const files = await Promise.all(
    names
      .filter((name) => name.endsWith(EXTENSION))
      .sort()
      .map(async (name) => {
        const path = join(directory, name);
        const found = await stat(path).catch(unlessMissing);
        return found?.isFile() ? [{ path, bytes: found.size }] : [];
      }),
  );
  return files.flat();
}

export const bytesIn = (files: readonly LetterFile[]): number =>
  files.reduce((sum, { bytes }) => sum + bytes, 0);

export async function megabytesIn(directory: string): Promise<number> {
  return bytesIn(await filesIn(directory)) / MIB;
}

/** The directory is made when it is first needed, so until then its nearest parent decides. */
export async function checkWritable(path: string): Promise<void> {
  const found = await stat(path).catch(unlessMissing);
  if (!found) return checkWritable(dirname(path));
  if (!found.isDirectory()) throw new SluiceError('bad-settings', `${path} is not a directory`);
  await access(path, constants.R_OK | constants.W_OK | constants.X_OK);
}

/** A new name survives a power cut only once its directory is synced. */
export async function syncDirectory(directory: string): Promise<void> {
  const handle = await open(directory, 'r');
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

export async function makeDirectory(directory: string): Promise<void> {
  const path = resolve(directory);
  const firstMade = await mkdir(path, { recursive: true, mode: DIRECTORY_MODE });
  if (firstMade === undefined) return;
  for (let made = path; made.length >= firstMade.length; made = dirname(made)) {
    await syncDirectory(dirname(made));
  }
}
