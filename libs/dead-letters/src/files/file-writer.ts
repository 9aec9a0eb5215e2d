import { constants } from 'node:fs';
import { open, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { SharedTask, SluiceError } from '#common';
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
  private readonly waiting: Buffer[] = [];
  private readonly commits = new SharedTask(() => this.commit(this.waiting.splice(0)));

  constructor(
    directory: string,
    private readonly maxMb: number,
  ) {
    this.directory = resolve(directory);
  }

  /** Resolves once the letter is on disk. */
  async write(letter: DeadLetter): Promise<void> {
    const line = Buffer.from(`${toLine(letter)}\n`);
    this.waiting.push(line);
    if ((await this.commits.next()).has(line)) return;
    throw new SluiceError(
      'store-failed',
      `The dead letters in ${this.directory} have no room left under DEAD_LETTER_MAX_MB (${this.maxMb}); run \`sluice dead-letters retry\` or \`set-aside\`, move files away, or raise it`,
    );
  }

  /** Writes the lines that there is room for, and gives them. */
  private async commit(lines: readonly Buffer[]): Promise<Set<Buffer>> {
    try {
      // The room is measured each time, since other workers add files and the operator removes them.
      const files = await filesIn(this.directory);
      let room = this.maxMb * MIB - bytesIn(files);
      const fitting = new Set<Buffer>();
      for (const line of lines) {
        if (line.length > room) continue;
        room -= line.length;
        fitting.add(line);
      }
      if (fitting.size === 0) return fitting;

      const text = Buffer.concat([...fitting]);
      const own = files.find(({ path }) => path === this.path);
      let written = own && own.bytes < FILE_BYTES && (await this.append(own.path, text));
      while (!written) written = await this.create(text);
      return fitting;
    } catch (cause) {
      // The file may now end in half a line, so nothing more is added to it.
      this.path = undefined;
      throw new SluiceError(
        'store-failed',
        `Cannot write dead letters to ${this.directory} (${(cause as Error).message}); make it writable and free some space, or change DEAD_LETTER_DIR`,
        { cause },
      );
    }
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
}

/** The files of letters that no longer count as waiting. DEAD_LETTER_MAX_MB does not apply to them. */
export const setAsideFiles = (deadLetterDir: string): DeadLetterFiles =>
  new DeadLetterFiles(join(deadLetterDir, 'set-aside'), Infinity);
