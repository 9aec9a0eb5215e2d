import type { DeadLetter } from '#dead-letters';
import { printable } from '#readings';

const EXAMPLES = 3;

export interface Group {
  readonly reason: string;
  count: number;
  partlyStored: number;
  /** Publish times. */
  oldest: string;
  newest: string;
  readonly examples: { readonly messageId: string; readonly detail: string }[];
}

/** Counts dead letters by reason. */
export class Tally {
  total = 0;
  private readonly byReason = new Map<string, Group>();

  /** The largest first. */
  get groups(): Group[] {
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

  print(): void {
    for (const { reason, count, partlyStored, oldest, newest, examples } of this.groups) {
      const partly = partlyStored > 0 ? ` (${partlyStored} partly stored)` : '';
      console.log(
        `\n${printable(reason, 60)}: ${count}${partly}, published ${oldest} to ${newest}`,
      );
      for (const { messageId, detail } of examples) {
        for (const line of detail.split('\n'))
          console.log(`  ${printable(`${messageId}: ${line}`, 1000)}`);
      }
    }
  }
}
