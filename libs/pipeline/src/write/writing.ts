import type { Decoded, Fault } from '#readings';
import type { SliceOf } from '#storage';
import type { Context } from '../model/context';
import type { HeldMessage, HeldRun } from '../model/held-message';
import { Shard, type ShardListener, type ShardPorts, type ShardSettings } from './shard';

export interface WritingPorts {
  readonly shards: readonly ShardPorts[];
  /** Gives the name of a device's shard. It is not needed with one shard. */
  readonly locate?: (deviceId: string) => string;
}

export interface WritingLinks {
  /** Few more points will come until some messages are acked, so batches should not wait to fill. */
  readonly isBackedUp: () => boolean;
  readonly next: (message: HeldMessage) => void;
}

/**
 * The third stage. It puts a message's readings into their shards' buckets, and hands the message on
 * when all of them are written and rolled up. The shards do both in batches of many messages.
 */
export class Writing {
  readonly shards: ReadonlyMap<string, Shard>;
  private readonly all: readonly Shard[];
  private readonly shardOf: (deviceId: string) => Shard;

  constructor(
    { shards, locate }: WritingPorts,
    settings: ShardSettings,
    context: Context,
    private readonly links: WritingLinks,
  ) {
    const perShard = { ...settings, cacheBytes: settings.cacheBytes / shards.length };
    const listener: ShardListener = {
      isBackedUp: links.isBackedUp,
      onWritten: countWritten,
      onRolledUp: (slice, fault) => this.rolledUp(slice, fault),
    };
    this.all = shards.map((ports) => new Shard(ports, perShard, context, listener));
    this.shards = new Map(this.all.map((shard) => [shard.name, shard]));
    this.shardOf = locate && shards.length > 1 ? (id) => this.shard(locate(id)) : () => this.all[0];
  }

  /** Tells whether a shard that is not down has a write open, or rollups to make. */
  get isBusy(): boolean {
    return this.all.some((shard) => !shard.isIdle && !(shard.connection.isFailing && shard.isDown));
  }

  shard(name: string): Shard {
    const shard = this.shards.get(name);
    if (!shard) throw new RangeError(`There is no shard named ${name}`);
    return shard;
  }

  noteShards(message: HeldMessage, { runs }: Decoded): void {
    if (this.all.length === 1) return;
    message.shards = new Set(runs.map(({ series }) => this.shardOf(series.deviceId).name));
  }

  take(message: HeldMessage, decoded: Decoded): void {
    message.startWriting(decoded);
    for (const run of message.runs) this.shardOf(run.deviceId).add(run);
    if (decoded.points === 0) this.links.next(message);
    this.hurryIfBackedUp();
  }

  hurryIfBackedUp(): void {
    if (this.links.isBackedUp()) for (const shard of this.all) shard.hurry();
  }

  /** Drops the points of these messages that are still in the buckets, and no longer waits for them. */
  withdraw(messages: readonly HeldMessage[]): void {
    const unfinished = messages.flatMap(unfinishedRuns);
    if (unfinished.length === 0) return;
    for (const run of unfinished) run.message.pointsLeft -= run.points - run.taken;
    for (const run of unfinished) this.shardOf(run.deviceId).cutShort(run);
    for (const { bucket } of this.all) bucket.discard(({ cutShort }) => cutShort);
  }

  /**
   * Starts no more writes. What the held messages have written is rolled up although they will come
   * again, since a message whose job is cancelled before that is never read.
   */
  stop(held: readonly HeldMessage[]): void {
    for (const shard of this.all) shard.stopWriting();
    for (const run of held.flatMap(unfinishedRuns)) this.shardOf(run.deviceId).cutShort(run);
  }

  flush(): void {
    for (const shard of this.all) shard.flush();
  }

  /** Gives up every request, and tells whether a write may yet land. */
  abort(): boolean {
    const writesMayLand = this.all.some((shard) => !shard.isIdle);
    for (const shard of this.all) shard.abort();
    return writesMayLand;
  }

  private rolledUp({ run, from, to }: SliceOf<HeldRun>, fault?: Fault): void {
    const { message } = run;
    if (fault) run.addFault(fault);
    message.pointsLeft -= to - from;
    if (message.pointsLeft === 0) this.links.next(message);
  }
}

const unfinishedRuns = ({ runs }: HeldMessage): HeldRun[] =>
  runs.filter(({ cutShort, taken, points }) => !cutShort && taken < points);

function countWritten({ run, from, to }: SliceOf<HeldRun>, fault?: Fault): void {
  const { message } = run;
  const { job } = message;
  if (fault) run.addFault(fault);
  if (!job) return;
  if (!fault) job.counts.pointsStored += to - from;
  // A spilled message has been counted out of its job already.
  if (message.step === 'settling') return;
  const share = (to - from) / message.points;
  message.shareWritten += share;
  job.messagesUnderWay += share;
}
