import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { type Clock, counted, systemClock } from '#common';
import { addressOf, createRedis, reasonOf } from './connection';
import type { Reply } from './script';
import { type BudgetRequest, FleetAllowance, type Membership } from './fleet-allowance';

const HEARTBEAT_MS = 2000;

/** This is longer than any worker takes to notice that Redis is back. */
const REJOIN_MS = 4000;

export interface FleetOptions {
  readonly url: string;
  readonly log: { info(message: string): void; warn(message: string): void };
  readonly clock?: Clock;
}

/** Workers share a budget when they give the same `shard`, `url` and `bucket`. */
export interface BudgetOptions {
  readonly shard: string;
  readonly url: string;
  /** The InfluxDB bucket of the minutes. */
  readonly bucket: string;
  readonly rate: number;
  readonly burstSeconds: number;
}

/** The key includes the address, since a replica has the same shard name and InfluxDB bucket. */
function keyOf({ shard, url, bucket }: BudgetOptions): string {
  return `sluice:budget:1:${shard}:${new URL(url).href}:${bucket}`;
}

/** A worker's connection to Redis. Ask it for each shard's allowance, then `start` it. */
export class Fleet {
  private readonly address: string;
  private readonly redis: Redis;
  private readonly clock: Clock;
  private readonly log: FleetOptions['log'];
  private readonly workerId = randomUUID();
  private readonly allowances: FleetAllowance[] = [];
  private phase: Membership | 'starting' | 'closed' = 'starting';
  private cancelHeartbeat?: () => void;
  private cancelRejoin?: () => void;

  constructor({ url, log, clock = systemClock }: FleetOptions) {
    this.address = addressOf(url);
    this.log = log;
    this.clock = clock;
    this.redis = createRedis(url);
    this.redis.on('error', (error) => this.markAway(reasonOf(error, this.redis)));
    this.redis.on('close', () => this.markAway('the connection closed'));
    this.redis.on('ready', () => {
      if (this.phase === 'away') void this.sendHeartbeat();
    });
  }

  allowance(budget: BudgetOptions): FleetAllowance {
    const key = keyOf(budget);
    const allowance = new FleetAllowance(
      this.clock,
      (request) => this.ask(key, request),
      budget.rate,
      budget.burstSeconds,
    );
    if (this.phase === 'joined' || this.phase === 'rejoining') allowance.setMembership(this.phase);
    this.allowances.push(allowance);
    return allowance;
  }

  /** Resolves within seconds, once the first try has worked or failed. It never rejects. */
  async start(): Promise<void> {
    // A failure also comes as an event, with a better reason.
    await this.redis.connect().catch(() => undefined);
    if (this.phase === 'starting') {
      this.setMembership('joined');
      await this.sendHeartbeat();
      if (this.allowances.every(({ state }) => state.connected))
        this.log.info(`Sharing the leak rate through ${this.address}`);
    }
    this.scheduleHeartbeat();
  }

  /** Leaves the fleet, so that the others stop counting this worker at once. */
  async close(): Promise<void> {
    if (this.phase === 'closed') return;
    this.setMembership('away');
    this.phase = 'closed';
    this.cancelHeartbeat?.();
    await Promise.all(this.allowances.map((allowance) => allowance.announce('leave')));
    this.redis.disconnect();
  }

  private scheduleHeartbeat(): void {
    if (this.phase === 'closed') return;
    this.cancelHeartbeat = this.clock.after(HEARTBEAT_MS, () => {
      this.scheduleHeartbeat();
      void this.sendHeartbeat();
    });
  }

  private async sendHeartbeat(): Promise<void> {
    const answers = await Promise.all(this.allowances.map((each) => each.announce('beat')));
    if (this.phase !== 'away' || this.redis.status !== 'ready' || answers.includes(false)) return;
    this.setMembership('rejoining');
    this.cancelRejoin = this.clock.after(REJOIN_MS, () => {
      this.setMembership('joined');
      void this.sendHeartbeat();
    });
    this.log.info(`Redis at ${this.address} is back; sharing the leak rate through it again`);
  }

  private async ask(key: string, request: BudgetRequest): Promise<Reply | undefined> {
    const { action, rate, burstSeconds, live, backfill, most } = request;
    try {
      const terms = [rate, burstSeconds, live, backfill, most] as const;
      return await this.redis.sluiceBudget(key, action, this.workerId, ...terms);
    } catch (error) {
      this.markAway(reasonOf(error, this.redis));
      // Reconnecting helps if the server vanished silently, or became a replica in a failover.
      if (this.phase === 'away' && this.redis.status === 'ready') this.redis.disconnect(true);
      return undefined;
    }
  }

  private markAway(reason: string): void {
    if (this.phase === 'away' || this.phase === 'closed') return;
    this.setMembership('away');
    const state = this.allowances.at(0)?.state;
    const percent = Number((100 * (state?.share ?? 0)).toPrecision(3));
    const why =
      state?.workers === undefined
        ? 'the size of the fleet is unknown'
        : `the fleet was last known to have ${counted(state.workers, 'worker')}`;
    this.log.warn(
      `Redis at ${this.address} is away (${reason}). Until it is back this worker takes ${percent}% of the leak rate, as ${why}`,
    );
  }

  private setMembership(membership: Membership): void {
    this.cancelRejoin?.();
    this.phase = membership;
    for (const allowance of this.allowances) allowance.setMembership(membership);
  }
}
