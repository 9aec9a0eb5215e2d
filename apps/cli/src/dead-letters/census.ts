import { existsSync } from 'node:fs';
import { type DeadLetter, FileSource } from '#dead-letters';
import type { Sources } from './sources';
import { Tally } from './tally';

interface Place {
  readonly name: string;
  readonly count: number;
  readonly error?: string;
  /** A directory that does not exist, as when the command is not run where the worker is. */
  readonly absent?: true;
}

/** The chosen dead letters, counted by place and by reason. */
export class Census {
  private readonly tally = new Tally();
  private readonly places: Place[] = [];

  /** With `keep`, each letter is removed from its place once that has resolved. Closes the sources. */
  async take(sources: Sources, keep?: (letter: DeadLetter) => Promise<void>): Promise<void> {
    const { tally } = this;
    const visit = async (letters: readonly DeadLetter[]): Promise<DeadLetter[]> => {
      const chosen = sources.chosen(letters);
      if (keep) await Promise.all(chosen.map(keep));
      for (const letter of chosen) tally.add(letter);
      return chosen;
    };
    for (const source of sources.all) {
      const before = tally.total;
      let error: string | undefined;
      try {
        await (keep ? source.sift(visit) : source.read(visit));
      } catch (cause) {
        // The files matter most when the topic is what fails.
        error = (cause as Error).message;
        console.error(`Error: ${error}`);
        process.exitCode = 1;
      }
      const absent = (source instanceof FileSource && !existsSync(source.name)) || undefined;
      this.places.push({ name: source.name, count: tally.total - before, error, absent });
    }
    await sources.close();
  }

  get report(): { total: number; sources: readonly Place[]; reasons: Tally['groups'] } {
    return { total: this.tally.total, sources: this.places, reasons: this.tally.groups };
  }

  print(title: string): void {
    for (const { name, count, error, absent } of this.places) {
      console.log(`${title} ${name}: ${error === undefined ? count : 'unknown'}`);
      if (!absent) continue;
      console.log(
        '  That directory does not exist. A worker makes it with its first letter; if yours runs elsewhere, set DEAD_LETTER_DIR as it has it.',
      );
    }
    this.tally.print();
  }
}
