import { constants } from 'node:fs';
import { open, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { SluiceError } from '#common';
import {
  bytesIn,
  EXTENSION,
  FILE_MODE,
  filesIn,
  makeDirectory,
  MIB,
  syncDirectory,
  uniquePart,
  unlessMissing,
} from './directory';
import { type DeadLetter, toLine } from '../model/letter';

const FILE_BYTES = 16 * MIB;

const UNWRITABLE_CODES = ['EROFS', 'EACCES', 'EPERM', 'ENOTDIR', 'EEXIST', 'ENOENT'];

/** Whether a write failed because there is no place for files at all, and not for lack of room. */
export function isUnwritable(error: unknown): boolean {
  const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
  return UNWRITABLE_CODES.includes(cause?.code ?? '');
}

interface Waiting {
  readonly line: Buffer;
  readonly resolve: () => void;
  readonly reject: (error: Error) => void;
}

/**
 * Appends dead letters to files that no other writer uses. Letters that arrive during one sync
 * share the next.
 *
 * There are no locks. Whoever takes letters away renames or removes the file first, and a write
 * counts only if the file still has its name afterwards; otherwise it is repeated in a new file.
 */
export class DeadLetterFiles {
  readonly directory: string;
  private path: string | undefined;
  private waiting: Waiting[] = [];
  private writing = false;

  constructor(
    directory: string,
    private readonly maxMb: number,
  ) {
    this.directory = resolve(directory);
  }

  /** Resolves once the letter is on disk. */
  write(letter: DeadLetter): Promise<void> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ line: Buffer.from(`${toLine(letter)}\n`), resolve, reject });
      if (!this.writing) void this.drain();
    });
  }

  private async drain(): Promise<void> {
    this.writing = true;
    while (this.waiting.length > 0) {
      const group = this.waiting;
      this.waiting = [];
      try {
        await this.commit(group);
      } catch (cause) {
        // The file may now end in half a line, so nothing more is added to it.
        this.path = undefined;
        const error = new SluiceError(
          'store-failed',
          `Cannot write dead letters to ${this.directory} (${(cause as Error).message}); make it writable and free some space, or change DEAD_LETTER_DIR`,
          { cause },
        );
        for (const { reject } of group) reject(error);
      }
    }
    this.writing = false;
  }

  private async commit(group: readonly Waiting[]): Promise<void> {
    // Measured each time, since other workers add files and the operator removes them.
    const files = await filesIn(this.directory);
    let room = this.maxMb * MIB - bytesIn(files);
    const admitted: Waiting[] = [];
    for (const letter of group) {
      if (letter.line.length > room) letter.reject(this.fullError());
      else {
        room -= letter.line.length;
        admitted.push(letter);
      }
    }
    if (admitted.length === 0) return;

    const lines = Buffer.concat(admitted.map(({ line }) => line));
    const own = files.find(({ path }) => path === this.path);
    const appended = own && own.bytes < FILE_BYTES && (await this.append(own.path, lines));
    if (!appended) while (!(await this.create(lines)));
    for (const letter of admitted) letter.resolve();
  }

  /** False if the file was taken away. */
  private async append(path: string, lines: Buffer): Promise<boolean> {
    const handle = await open(path, constants.O_WRONLY | constants.O_APPEND).catch(unlessMissing);
    if (!handle) return false;
    try {
      await handle.appendFile(lines);
      await handle.datasync();
    } finally {
      await handle.close();
    }
    return (await stat(path).catch(unlessMissing)) !== undefined;
  }

  private async create(lines: Buffer): Promise<boolean> {
    await makeDirectory(this.directory);
    const time = new Date().toISOString().replace(/[-:.]/g, '');
    const path = join(this.directory, `${time}-${uniquePart()}${EXTENSION}`);
    await (await open(path, 'wx', FILE_MODE)).close();
    this.path = path;
    try {
      await syncDirectory(this.directory);
      return await this.append(path, lines);
    } catch (error) {
      // On a full disk, each attempt would otherwise leave a file.
      await rm(path, { force: true });
      throw error;
    }
  }

  private fullError(): Error {
    return new SluiceError(
      'store-failed',
      `The dead letters in ${this.directory} have no room left under DEAD_LETTER_MAX_MB (${this.maxMb}); run \`sluice dead-letters retry\` or \`set-aside\`, move files away, or raise it`,
    );
  }
}

/** The files of letters that no longer count as waiting. DEAD_LETTER_MAX_MB does not apply to them. */
export const setAsideFiles = (deadLetterDir: string): DeadLetterFiles =>
  new DeadLetterFiles(join(deadLetterDir, 'set-aside'), Infinity);
