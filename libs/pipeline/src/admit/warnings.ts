import { ThrottledLog } from '#common';
import { type Decoded, quote } from '#readings';
import type { Context } from '../model/context';
import type { Warning, WarningKind } from '../model/stats';

/** This many keys are named, each by its first characters, however many a sender makes up. */
const MOST_KEYS = 12;
const KEY_LENGTH = 60;

const UNSET_CLOCK =
  "Readings are dated before 2001, so a meter's clock is probably unset and its usage is missing from the present. Set the clock";

/** Counts and logs the signs that usage goes missing although no message has a fault. */
export class Warnings {
  readonly seen: Partial<Record<WarningKind, Warning>> = {};
  private readonly throttledLog: ThrottledLog;
  private readonly unlistedKeys = new Set<string>();
  private unlistedProblem = '';

  constructor(private readonly context: Context) {
    this.throttledLog = new ThrottledLog(context.log, context.clock);
  }

  check({ unsetClock, unsetClockDevice = '', unlistedKeys }: Decoded): void {
    if (unsetClock > 0) {
      this.note('unset-clock', UNSET_CLOCK, unsetClockDevice, unsetClock);
      this.throttledLog.warn('unset-clock', { deviceId: unsetClockDevice }, UNSET_CLOCK);
    }
    if (unlistedKeys) {
      this.learn(unlistedKeys);
      this.note('unlisted-keys', this.unlistedProblem, undefined, 1);
    }
  }

  /** Leaving a key out may be meant, so the log names each key once and does not nag. */
  private learn(keys: readonly string[]): void {
    const known = this.unlistedKeys;
    const { size } = known;
    for (const key of keys) if (known.size < MOST_KEYS) known.add(key.slice(0, KEY_LENGTH));
    if (known.size === size) return;
    this.unlistedProblem = `Readings hold numbers that are not stored, under keys that USAGE_FIELDS lacks: ${[...known].map(quote).join(', ')}. Add those that you need to USAGE_FIELDS`;
    this.context.log.warn({}, this.unlistedProblem);
  }

  private note(
    kind: WarningKind,
    problem: string,
    deviceId: string | undefined,
    times: number,
  ): void {
    const count = (this.seen[kind]?.count ?? 0) + times;
    this.seen[kind] = { problem, count, atMs: this.context.clock.wallMs(), deviceId };
  }
}
