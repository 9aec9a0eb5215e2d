import { existsSync } from 'node:fs';
import { FileSource } from '../files/file-source';
import type { DeadLetterFiles } from '../files/file-writer';
import type { DeadLetter } from '../model/letter';
import type { Settle } from '../model/source';
import type { Sources } from './sources';

const EXAMPLES = 3;

export interface ReasonCount {
  readonly reason: string;
  count: number;
  partlyStored: number;
  /** The first and the last publish time. */
  oldest: string;
  newest: string;
  readonly examples: { readonly messageId: string; readonly detail: string }[];
}

/** Counts dead letters by reason. */
export class ReasonCounts {
  total = 0;
  private readonly byReason = new Map<string, ReasonCount>();

  get largestFirst(): ReasonCount[] {
    return [...this.byReason.values()].sort((a, b) => b.count - a.count);
  }

  add(letter: DeadLetter, reason = letter.reasons[0], detail = letter.detail): void {
    const time = new Date(letter.publishTimeMs).toISOString();
    let group = this.byReason.get(reason);
    if (!group) {
      group = { reason, count: 0, partlyStored: 0, oldest: time, newest: time, examples: [] };
      this.byReason.set(reason, group);
    }
    this.total++;
    group.count++;
    if (letter.partlyStored) group.partlyStored++;
    if (time < group.oldest) group.oldest = time;
    if (time > group.newest) group.newest = time;
    const { examples } = group;
    if (examples.length < EXAMPLES && examples.every((shown) => shown.detail !== detail)) {
      examples.push({ messageId: letter.messageId, detail });
    }
  }
}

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
  const settle = sources.onceEach(async (letters) => {
    if (moveTo) await Promise.all(letters.map((letter) => moveTo.write(letter)));
    for (const letter of letters) reasons.add(letter);
    return letters;
  });
  const counts: SourceCount[] = [];
  for (const source of sources.all) {
    const found: SourceCount = { name: source.name, count: 0 };
    const visit: Settle = async (letters) => {
      const settled = await settle(letters);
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
