import { existsSync } from 'node:fs';
import { oncePerLetter } from './copies';
import { FileSource } from '../files/file-source';
import type { DeadLetterFiles } from '../files/file-writer';
import type { Settle } from '../model/source';
import { type ReasonCount, ReasonCounts } from './reason-counts';
import type { Sources } from './sources';

interface SourceCount {
  readonly name: string;
  count: number;
  /** Why the source could not be read to its end. */
  error?: string;
  /** The directory does not exist, as when the command is not run where the worker is. */
  absent?: true;
}

export interface Census {
  /** A letter with several copies counts once, here and in `reasons`. */
  readonly total: number;
  readonly sources: readonly SourceCount[];
  readonly reasons: readonly ReasonCount[];
}

/** Counts the selected letters. With `moveTo`, each is written there and then leaves its source. */
export async function takeCensus(sources: Sources, moveTo?: DeadLetterFiles): Promise<Census> {
  const reasons = new ReasonCounts();
  const settle = oncePerLetter(async (letters) => {
    if (moveTo) await Promise.all(letters.map((letter) => moveTo.write(letter)));
    for (const letter of letters) reasons.add(letter);
    return letters;
  });
  const counts: SourceCount[] = [];
  for (const source of sources.all) {
    const found: SourceCount = { name: source.name, count: 0 };
    const visit: Settle = async (letters) => {
      const settled = await settle(sources.selected(letters));
      found.count += settled.length;
      return settled;
    };
    try {
      await (moveTo ? source.removeSettled(visit) : source.read(visit));
    } catch (error) {
      // The other source is still reported: the files matter most when the topic fails.
      found.error = (error as Error).message;
    }
    if (source instanceof FileSource && !existsSync(source.name)) found.absent = true;
    counts.push(found);
  }
  return { total: reasons.total, sources: counts, reasons: reasons.largestFirst };
}
