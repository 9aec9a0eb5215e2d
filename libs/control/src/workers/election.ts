// Which worker of a group takes messages, where `STANDBY` is set. It need not be exact: two workers
// that are active at once stay right by their marks, and only cost InfluxDB more reads.
import { type Clock, sleep } from '#common';
import { type Heartbeat, newHeartbeat, SIGNAL_INTERVAL_MS } from './signals';

/** A standby reads the heartbeats this often. */
const STANDBY_POLL_MS = 1000;

export interface ElectionPorts {
  /** The latest heartbeat of each worker of the group that is alive. */
  readonly readHeartbeats: () => Promise<readonly Heartbeat[]>;
  /** Sends this worker's heartbeat now. */
  readonly announce: () => Promise<void>;
  /** The time by the server's clock. */
  readonly nowMs: () => number;
  readonly onRole: (role: 'active' | 'standby', rival: Heartbeat | undefined) => void;
  /** Is told why a round failed. If it throws, the election ends with that. */
  readonly onError: (error: unknown) => void;
}

/** Of two active workers, the one that has been so for longer stays. */
const isSenior = (a: Heartbeat, b: Heartbeat): boolean =>
  a.sinceMs < b.sinceMs || (a.sinceMs === b.sinceMs && a.id < b.id);

export class Election {
  /** What this worker says of itself. */
  heartbeat = newHeartbeat('standby');
  private takesMessages = false;
  /** The worker does not take over before this time. */
  private patientUntilMs = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly ports: ElectionPorts,
  ) {}

  /** Ends only by rejecting, as it does when the signal aborts. */
  async run(signal: AbortSignal): Promise<never> {
    for (;;) {
      try {
        await this.round(signal);
      } catch (error) {
        signal.throwIfAborted();
        this.ports.onError(error);
        // The active worker was probably cut off too, and is given time to be heard again.
        this.patientUntilMs = this.clock.monotonicMs() + 2 * SIGNAL_INTERVAL_MS;
      }
      await sleep(this.clock, this.takesMessages ? SIGNAL_INTERVAL_MS : STANDBY_POLL_MS, signal);
    }
  }

  private async round(signal: AbortSignal): Promise<void> {
    if (this.heartbeat.role === 'standby') {
      if ((await this.rivals()).length > 0) return;
      if (this.clock.monotonicMs() < this.patientUntilMs) return;
      signal.throwIfAborted();
      this.heartbeat = { ...this.heartbeat, role: 'active', sinceMs: this.ports.nowMs() };
      await this.ports.announce();
    }
    // Several standbys may have seen the same vacancy, so each looks again before it takes messages.
    const senior = (await this.rivals()).find((rival) => isSenior(rival, this.heartbeat));
    signal.throwIfAborted();
    if (senior) this.heartbeat = { ...this.heartbeat, role: 'standby', sinceMs: 0 };
    if (this.takesMessages !== !senior) this.ports.onRole(senior ? 'standby' : 'active', senior);
    this.takesMessages = !senior;
    if (senior) await this.ports.announce();
  }

  private async rivals(): Promise<Heartbeat[]> {
    const heard = await this.ports.readHeartbeats();
    return heard.filter(({ id, role }) => role === 'active' && id !== this.heartbeat.id);
  }
}
