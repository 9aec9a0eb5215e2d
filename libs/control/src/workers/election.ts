// Which worker of a group takes messages, where `STANDBY` is set. It need not be exact: two workers
// that are active at once stay right by their marks, and only cost InfluxDB more reads.
import { type Clock, sleep } from '#common';
import { type Heartbeat, SIGNAL_INTERVAL_MS } from './signals';

/** A standby reads the heartbeats this often. */
const STANDBY_POLL_MS = 1000;
/** Standbys that have seen the same vacancy are given this long to say so. */
const CLAIM_MS = 250;
/** An active worker that cannot receive for this long lets a standby try too. */
const CUT_OFF_MS = 10_000;

export type Role = 'active' | 'standby';

export interface Candidate {
  /** What the worker says of itself at every interval. The election changes its role. */
  heartbeat: Heartbeat;
  /** Sends the heartbeat now. */
  announce(): Promise<void>;
  /** The latest heartbeat of each worker of the group that is alive. */
  readHeartbeats(): Promise<readonly Heartbeat[]>;
  /** The time by the server's clock. */
  nowMs(): number;
}

export interface ElectionHooks {
  /** Whether Pub/Sub answers the worker, while it is active. */
  readonly canReceive: () => boolean;
  /** Is told the first outcome, and then each change. `rival` is the active worker, if it is another. */
  readonly onRole: (role: Role, rival: Heartbeat | undefined) => void;
  /** Is told why a round failed. If it throws, the election ends with that. */
  readonly onError: (error: unknown) => void;
}

/** Of two active workers, the one that has been so for longer stays. */
const isSenior = (a: Heartbeat, b: Heartbeat): boolean =>
  a.sinceMs < b.sinceMs || (a.sinceMs === b.sinceMs && a.id < b.id);

export class Election {
  private role: Role | undefined;
  /** The worker does not take over before this time. */
  private patientUntilMs = -Infinity;
  /** When the worker took over, or was last seen able to receive. */
  private receivedAtMs = 0;

  constructor(
    private readonly clock: Clock,
    private readonly worker: Candidate,
    private readonly hooks: ElectionHooks,
  ) {}

  /** Whether a round has ever had an outcome. */
  get hasHeard(): boolean {
    return this.role !== undefined;
  }

  /** Ends only by rejecting, as it does when the signal aborts. */
  async run(signal: AbortSignal): Promise<never> {
    for (;;) {
      try {
        await this.round(signal);
      } catch (error) {
        signal.throwIfAborted();
        this.hooks.onError(error);
        // The active worker was probably cut off too, and is given time to be heard again.
        this.patientUntilMs = this.clock.monotonicMs() + 2 * SIGNAL_INTERVAL_MS;
      }
      const waitMs = this.role === 'active' ? SIGNAL_INTERVAL_MS : STANDBY_POLL_MS;
      await sleep(this.clock, waitMs, signal);
    }
  }

  private async round(signal: AbortSignal): Promise<void> {
    const { worker } = this;
    if (worker.heartbeat.role === 'standby') {
      const rival = (await this.rivals(signal)).at(0);
      if (rival) this.become('standby', rival);
      if (rival || this.clock.monotonicMs() < this.patientUntilMs) return;
      worker.heartbeat = { ...worker.heartbeat, role: 'active', sinceMs: worker.nowMs() };
      this.receivedAtMs = this.clock.monotonicMs();
      await worker.announce();
      await sleep(this.clock, CLAIM_MS, signal);
    }
    const senior = (await this.rivals(signal)).find((rival) => isSenior(rival, worker.heartbeat));
    this.become(senior ? 'standby' : 'active', senior);
    if (senior) {
      worker.heartbeat = { ...worker.heartbeat, role: 'standby', sinceMs: 0 };
      return worker.announce();
    }
    // A worker that is cut off goes on trying, so it stays unready, and stays senior when it is back.
    if (this.hooks.canReceive()) this.receivedAtMs = this.clock.monotonicMs();
    const isCutOff = this.clock.monotonicMs() - this.receivedAtMs > CUT_OFF_MS;
    worker.heartbeat = { ...worker.heartbeat, role: isCutOff ? 'cut-off' : 'active' };
  }

  private become(role: Role, rival: Heartbeat | undefined): void {
    if (role !== this.role) this.hooks.onRole(role, rival);
    this.role = role;
  }

  /** The other workers that are active, and not cut off. */
  private async rivals(signal: AbortSignal): Promise<Heartbeat[]> {
    const heard = await this.worker.readHeartbeats();
    signal.throwIfAborted();
    return heard.filter(({ id, role }) => role === 'active' && id !== this.worker.heartbeat.id);
  }
}
