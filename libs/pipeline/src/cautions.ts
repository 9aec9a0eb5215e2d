import { ThrottledLog } from '#common';
import type { Context } from './context';

/** What can make a total wrong although every message is stored, with what to do about it. */
const PROBLEMS = {
  'other-value':
    'Live minutes were replaced by other values. Without a journal the last to arrive is kept, and it may be the older one. Set JOURNAL=1m, or JOURNAL=1s if meters report several times a minute',
  'several-readings':
    'Several readings of a sum came in one minute and replaced each other, so totals are too low. Set JOURNAL=1s to add them up',
  'unset-clock':
    "Readings are dated before 2001, so a meter's clock is probably unset and its usage is missing from the present. Set the clock",
} as const;

export type CautionKind = keyof typeof PROBLEMS;

export interface Caution {
  readonly problem: string;
  readonly count: number;
  /** When it last happened, and to which device. */
  readonly atMs: number;
  readonly deviceId: string;
}

/** Counts and logs the signs that a total may be wrong. */
export class Cautions {
  readonly seen: Partial<Record<CautionKind, Caution>> = {};
  private readonly log: ThrottledLog;

  constructor(private readonly context: Context) {
    this.log = new ThrottledLog(context.log, context.clock);
  }

  note(kind: CautionKind, deviceId: string, times = 1): void {
    const problem = PROBLEMS[kind];
    const count = (this.seen[kind]?.count ?? 0) + times;
    this.seen[kind] = { problem, count, atMs: this.context.clock.wallMs(), deviceId };
    this.log.warn(kind, { deviceId }, problem);
  }
}
