import type { DeadLetter } from '../model/letter';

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
