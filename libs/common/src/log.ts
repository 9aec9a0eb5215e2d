import type { Clock } from './clock';

const QUIET_MS = 60_000;

/** The part of pino's logger that the libraries use. */
export type Log = Record<
  'debug' | 'info' | 'warn' | 'error',
  (facts: Record<string, unknown>, message: string) => void
>;

/** Warns of each kind of event once a minute at most, and says how many there were since. */
export class ThrottledLog {
  private readonly kinds = new Map<string, { loggedAtMs: number; count: number }>();

  constructor(
    private readonly log: Log,
    private readonly clock: Clock,
  ) {}

  /** `kind` must come from a closed list, since each one is remembered for good. */
  warn(kind: string, facts: Record<string, unknown>, message: string): void {
    const state = this.kinds.get(kind) ?? { loggedAtMs: -Infinity, count: 0 };
    this.kinds.set(kind, state);
    state.count++;
    if (this.clock.monotonicMs() - state.loggedAtMs < QUIET_MS) return;
    this.log.warn({ ...facts, count: state.count }, message);
    state.loggedAtMs = this.clock.monotonicMs();
    state.count = 0;
  }
}
