import { type Clock, sleep } from '#common';
import { type Allowance, type Demand, LocalAllowance } from '#leaky-bucket';
import { type BudgetRequest, GRANT_LIFE_MS, type Reply } from './script';

/** A worker takes this share until it first reaches Redis and learns the fleet's size. */
const SHARE_OF_UNKNOWN_FLEET = 0.1;

/**
 * A `rejoining` worker draws on the budget but also keeps to its share of the rate, because
 * workers that have not yet reconnected are still spending theirs.
 */
export type Membership = 'joined' | 'rejoining' | 'away';

/** Runs the script on one database's budget. Gives undefined if that failed. */
type AskBudget = (request: BudgetRequest) => Promise<Reply | undefined>;

export interface AllowanceState {
  readonly connected: boolean;
  /** Workers on this budget when Redis was last heard, or undefined if it never was. */
  readonly workers: number | undefined;
  /** The most of the leak rate that this worker may use now, up to 1. */
  readonly share: number;
}

/** Takes grants from Redis. A local allowance also applies while this worker's share is under 1. */
export class FleetAllowance implements Allowance {
  private readonly local: LocalAllowance;
  private membership: Membership = 'away';
  private workers: number | undefined;
  private busyWorkers = 1;
  private slowdown = 1;
  /** Points that the local allowance has let through and Redis has yet to grant. */
  private permitted = 0;
  private lastGrant: Promise<unknown> = Promise.resolve();
  private cancelRelease?: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly askBudget: AskBudget,
    private rate: number,
    private readonly burstSeconds: number,
  ) {
    this.local = new LocalAllowance(clock, rate, burstSeconds);
    this.local.setShare(this.share);
  }

  get state(): AllowanceState {
    return { connected: this.membership !== 'away', workers: this.workers, share: this.share };
  }

  get largestGrant(): number {
    return this.local.largestGrant;
  }

  acquire(demand: Demand, signal?: AbortSignal): Promise<number> {
    const grant = this.lastGrant.then(() => this.grant(demand, signal));
    this.lastGrant = grant.catch(() => undefined);
    return grant;
  }

  setRate(rate: number): void {
    this.rate = rate;
    this.local.setRate(rate);
  }

  setShare(share: number): void {
    this.slowdown = share;
    this.local.setShare(this.share);
  }

  setMembership(membership: Membership): void {
    if (membership === 'away' && this.membership === 'joined') {
      // This empties the local savings, because Redis has already granted those points.
      this.local.setRate(0);
      this.local.setRate(this.rate);
      this.permitted = 0;
    }
    this.membership = membership;
    this.local.setShare(this.share);
  }

  /** Sends a heartbeat or a goodbye, and tells whether Redis answered. */
  async announce(action: 'beat' | 'leave'): Promise<boolean> {
    if (action === 'leave') this.cancelRelease?.();
    return (await this.ask(action)) !== undefined;
  }

  private get share(): number {
    if (this.membership !== 'joined') {
      return (
        this.slowdown * (this.workers === undefined ? SHARE_OF_UNKNOWN_FLEET : 1 / this.workers)
      );
    }
    // A slowdown applies to this worker's part, since half of the whole rate may exceed that part.
    return this.slowdown < 1 ? this.slowdown / this.busyWorkers : 1;
  }

  private async grant(demand: Demand, signal?: AbortSignal): Promise<number> {
    const wanted = demand.live + demand.backfill;
    for (;;) {
      signal?.throwIfAborted();
      if (wanted === 0) return 0;
      if (this.membership === 'joined' && this.slowdown === 1) {
        this.permitted = this.largestGrant;
      } else if (this.permitted === 0) {
        this.permitted = await this.local.acquire(demand, signal);
      }
      const most = Math.min(wanted, this.permitted, this.largestGrant);
      const granted = this.membership === 'away' ? most : await this.take(demand, most, signal);
      this.permitted = Math.max(0, Math.min(this.permitted, most) - granted);
      if (granted > 0) return granted;
    }
  }

  /** Asks once. If the answer is to wait, waits and gives 0. */
  private async take(demand: Demand, most: number, signal?: AbortSignal): Promise<number> {
    this.cancelRelease?.();
    const askedAtMs = this.clock.monotonicMs();
    const reply = await this.ask('take', demand, most);
    if (!reply) return 0;
    const [granted, waitMs] = reply;
    try {
      if (granted === 0) await sleep(this.clock, waitMs, signal);
      return this.clock.monotonicMs() - askedAtMs < GRANT_LIFE_MS ? granted : 0;
    } finally {
      // Redis holds this grant until the next request, so an empty one follows if no other does.
      this.cancelRelease = this.clock.after(1, () => void this.ask('take'));
    }
  }

  private async ask(
    action: BudgetRequest['action'],
    demand?: Demand,
    most?: number,
  ): Promise<Reply | undefined> {
    const { rate, burstSeconds } = this;
    const reply = await this.askBudget({ action, rate, burstSeconds, most, ...demand });
    if (reply) {
      const [, , workers, busyWorkers] = reply;
      // A Redis that has just come back has heard from only some of the fleet.
      if (this.membership === 'joined') this.workers = workers;
      else if (this.workers !== undefined) this.workers = Math.max(this.workers, workers);
      this.busyWorkers = Math.max(1, busyWorkers);
      this.local.setShare(this.share);
    }
    return reply;
  }
}
