import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { type Clock, counted, type Log } from '#common';
import { addressOf, askBudget, createRedis, reasonOf } from './connection';
import { type AllowanceState, FleetAllowance, type Membership } from './fleet-allowance';
import type { BudgetRequest, Reply } from './script';

const HEARTBEAT_MS = 2000;

/** This is longer than any worker takes to notice that Redis is back. */
const REJOIN_MS = 4000;

export interface FleetOptions {
  readonly url: string;
  /** Workers share a shard's budget if they give it the same name, address and `bucket`. */
  readonly shards: readonly { readonly name: string; readonly url: string }[];
  /** The InfluxDB bucket of the minutes. */
  readonly bucket: string;
  readonly rate: number;
  readonly burstSeconds: number;
  readonly log: Pick<Log, 'info' | 'warn'>;
  readonly clock: Clock;
}

/** A worker's connection to Redis, through which it shares the leak rate of each shard. */
export class Fleet {
  /** These are in the order of the shards. */
  readonly allowances: readonly FleetAllowance[];
  private readonly address: string;
  private readonly redis: Redis;
  private readonly workerId = randomUUID();
  private phase: Membership | 'starting' | 'closed' = 'starting';
  private cancelHeartbeat?: () => void;
  private cancelRejoin?: () => void;

  constructor(private readonly options: FleetOptions) {
    const { url, shards, bucket, rate, burstSeconds, clock } = options;
    this.allowances = shards.map((shard) => {
      // The key includes the address, since a replica has the same shard name and InfluxDB bucket.
      const key = `sluice:budget:1:${shard.name}:${new URL(shard.url).href}:${bucket}`;
      return new FleetAllowance(clock, (request) => this.ask(key, request), rate, burstSeconds);
    });
    this.address = addressOf(url);
    this.redis = createRedis(url);
    this.redis.on('error', (error) => this.markAway(reasonOf(error, this.redis)));
    this.redis.on('close', () => this.markAway('the connection closed'));
    this.redis.on('ready', () => {
      if (this.phase === 'away') void this.sendHeartbeat();
    });
  }

  /** The shards' allowances join and leave together, so the first stands for all. */
  get state(): AllowanceState {
    return this.allowances[0].state;
  }

  /** Resolves within seconds, once the first try has worked or failed. It never rejects. */
  async start(): Promise<void> {
    // A failure also comes as an event, with a better reason.
    await this.redis.connect().catch(() => undefined);
    if (this.phase === 'starting') {
      this.setMembership('joined');
      await this.sendHeartbeat();
      if (this.state.connected)
        this.options.log.info({}, `Sharing the leak rate through ${this.address}`);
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
    this.cancelHeartbeat = this.options.clock.after(HEARTBEAT_MS, () => {
      this.scheduleHeartbeat();
      void this.sendHeartbeat();
    });
  }

  private async sendHeartbeat(): Promise<void> {
    const answers = await Promise.all(this.allowances.map((each) => each.announce('beat')));
    if (this.phase !== 'away' || this.redis.status !== 'ready' || answers.includes(false)) return;
    this.setMembership('rejoining');
    this.cancelRejoin = this.options.clock.after(REJOIN_MS, () => {
      this.setMembership('joined');
      void this.sendHeartbeat();
    });
    this.options.log.info(
      {},
      `Redis at ${this.address} is back; sharing the leak rate through it again`,
    );
  }

  private async ask(key: string, request: BudgetRequest): Promise<Reply | undefined> {
    try {
      return await askBudget(this.redis, key, this.workerId, request);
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
    const { share, workers } = this.state;
    const percent = Number((100 * share).toPrecision(3));
    const why =
      workers === undefined
        ? 'the size of the fleet is unknown'
        : `the fleet was last known to have ${counted(workers, 'worker')}`;
    this.options.log.warn(
      {},
      `Redis at ${this.address} is away (${reason}). Until it is back this worker takes ${percent}% of the leak rate, as ${why}`,
    );
  }

  private setMembership(membership: Membership): void {
    this.cancelRejoin?.();
    this.phase = membership;
    for (const allowance of this.allowances) allowance.setMembership(membership);
  }
}
