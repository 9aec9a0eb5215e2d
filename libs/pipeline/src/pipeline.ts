import { sleep } from '#common';
import type { Lane } from '#leaky-bucket';
import type { Decoded, Decoder } from '#readings';
import type { SliceOf } from '#storage';
import { Evacuation } from './evacuation';
import { HeldMessage, HeldRun } from './held-message';
import { LaneJudge } from './lanes';
import type { DeadLetters, Delivery, FlowControl, Spillway } from './ports';
import { Reshaper } from './reshaper';
import { Room } from './room';
import { Settlement } from './settlement';
import { Shard, type ShardPorts, type ShardSettings, type Surroundings } from './shard';
import { Spiller } from './spiller';
import type { IntakeCounts, LaneStats, Observer, Outcome, PipelineStats } from './stats';
import { type Waiter, WaitingLine } from './waiting-line';

const DRAIN_POLL_MS = 20;

export interface PipelineSettings extends ShardSettings {
  readonly capacityPoints: number;
  readonly flowControl: FlowControl;
  readonly liveWindowMs: number;
  readonly livePointsPerMinute: number;
}

export interface PipelinePorts {
  readonly decoder: Decoder;
  readonly shards: readonly ShardPorts[];
  /** The name of a device's shard. Not needed with one. */
  readonly locate?: (deviceId: string) => string;
  readonly deadLetters: DeadLetters;
  readonly spillway?: Spillway;
}

/** A message's way from receipt to settlement, in the order of the methods. */
export class Pipeline {
  decoder: Decoder;
  /** Each must be started. Until then its points wait. */
  readonly shards: ReadonlyMap<string, Shard>;
  private readonly shardOf: (deviceId: string) => Shard;
  private readonly room: Room;
  private readonly waiting: WaitingLine;
  private readonly reshaper: Reshaper;
  private readonly judge: LaneJudge;
  private readonly settlement: Settlement;
  private readonly spiller: Spiller | undefined;
  private readonly evacuation: Evacuation | undefined;
  private readonly counts: IntakeCounts = {
    pointsIn: { live: 0, backfill: 0 },
    gaps: 0,
    unsampledReadings: 0,
    tooOldReadings: 0,
    redeliveries: 0,
    floodMessages: 0,
  };
  private sequence = 0;
  private lastMessageAtMs: number;
  private warnedOfHoldUp = false;
  private stopping = false;

  constructor(
    ports: PipelinePorts,
    private readonly settings: PipelineSettings,
    private readonly around: Surroundings,
  ) {
    this.decoder = ports.decoder;
    this.room = new Room(settings.capacityPoints, settings.flowControl);
    this.waiting = new WaitingLine(this.room, settings.layout.fields.length, (m) => this.decode(m));
    this.reshaper = new Reshaper(around);
    this.judge = new LaneJudge(settings.liveWindowMs, settings.livePointsPerMinute);
    this.settlement = new Settlement(this.room, ports.deadLetters, around);
    this.spiller = ports.spillway && new Spiller(ports.spillway, around);
    this.lastMessageAtMs = around.clock.monotonicMs();
    const hooks = {
      pressed: () => this.pressed,
      stored: (slice: SliceOf<HeldRun>) => this.waiting.overtake(slice),
      finished: (slice: SliceOf<HeldRun>) => this.finish(slice),
    };
    const perShard = { ...settings, cacheBytes: settings.cacheBytes / ports.shards.length };
    this.shards = new Map(ports.shards.map((p) => [p.name, new Shard(p, perShard, around, hooks)]));
    const [first] = this.shards.values();
    const { locate } = ports;
    this.shardOf = locate && this.shards.size > 1 ? (id) => this.shard(locate(id)) : () => first;
    if (this.spiller && this.shards.size > 1) {
      const { shards, room, spiller, settlement } = this;
      const onSpilled = (): void => {
        this.waiting.forgetSettled();
        this.admitWaiting();
      };
      this.evacuation = new Evacuation({ shards, room, spiller, settlement, onSpilled }, around);
    }
  }

  shard(name: string): Shard {
    const shard = this.shards.get(name);
    if (!shard) throw new RangeError(`There is no shard named ${name}`);
    return shard;
  }

  receive(delivery: Delivery): void {
    this.lastMessageAtMs = this.around.clock.monotonicMs();
    const held = this.room.find(delivery);
    if (held) {
      this.counts.redeliveries++;
      held.join(delivery);
    } else if (this.stopping || !this.room.mayEnter(delivery)) {
      this.settlement.turnAway(delivery);
    } else {
      const message = new HeldMessage(delivery, this.sequence++, this.lastMessageAtMs);
      this.room.enter(message);
      if (this.decoder.reshape) this.reshaper.inTurn(message, () => this.reshape(message));
      else this.route(message, this.decode(message));
    }
  }

  private async reshape(message: HeldMessage): Promise<void> {
    if (this.stopping || this.room.isOverLimit(message)) {
      this.settlement.settle(message, 'returned');
      return;
    }
    const result = (await this.decoder.reshape?.(message.delivery)) ?? message.delivery;
    if ('data' in result) this.room.setBody(message, result);
    this.route(message, 'data' in result ? this.decode(message) : result);
  }

  private decode(message: HeldMessage): Decoded {
    return this.decoder.decode(message.body, this.around.clock.wallMs());
  }

  private route(message: HeldMessage, decoded: Decoded): void {
    if (message.lane === 'live') {
      const verdict = this.judge.judge(decoded.runs, message.delivery.publishTimeMs);
      if (verdict === 'flood') this.counts.floodMessages++;
      if (verdict !== 'live' && !this.room.moveToBackfill(message)) {
        this.settlement.settle(message, 'returned');
        return;
      }
    }
    if (this.evacuation) {
      message.shards = new Set(
        decoded.runs.map(({ series }) => this.shardOf(series.deviceId).name),
      );
    }
    if (this.spiller?.accepts(message) && this.isInTheWay(message, decoded)) {
      this.spill(this.waiting.watch(message, decoded), this.spiller).catch(this.around.onFatal);
      return;
    }
    this.hold(message, decoded.points);
    if (decoded.points === 0 || this.waiting.isClearFor(message.lane, decoded.points)) {
      this.pour(message, decoded);
    } else {
      this.waiting.join(this.waiting.watch(message, decoded));
    }
    if (!this.pressed) return;
    for (const shard of this.shards.values()) shard.hurryIfPressed();
    this.warnOfHoldUp();
  }

  /** Whether holding a message would keep live ones from being pulled. */
  private isInTheWay(message: HeldMessage, { points }: Decoded): boolean {
    const { lane } = message;
    if (lane === 'backfill' && this.room.points.backfill > 0) {
      if (this.room.backfillCrowdsMain || !this.waiting.isClearFor(lane, points)) return true;
    }
    return this.evacuation?.isStranded(message) ?? false;
  }

  private async spill(waiter: Waiter, spiller: Spiller): Promise<void> {
    if (await spiller.spill(waiter.message)) {
      this.waiting.forget(waiter);
      this.settlement.settle(waiter.message, 'spilled');
    } else {
      this.waiting.join(waiter);
      this.hold(waiter.message, waiter.points);
      this.admitWaiting();
    }
  }

  private hold(message: HeldMessage, points: number): void {
    message.state = 'held';
    this.counts.pointsIn[message.lane] += points;
  }

  /** Into the bucket. From there each shard writes the minutes, and then their rollups. */
  private pour(message: HeldMessage, decoded: Decoded): void {
    this.room.setBody(message, message.delivery);
    this.counts.gaps += decoded.gaps;
    this.counts.unsampledReadings += decoded.unsampled;
    this.counts.tooOldReadings += decoded.tooOld;
    for (const fault of decoded.faults) message.addFault(fault);
    if (decoded.points === 0) {
      this.conclude(message, outcomeOfNothing(decoded));
      return;
    }
    this.room.setPoints(message, decoded.points);
    message.pointsLeft = decoded.points;
    for (const run of decoded.runs) {
      this.shardOf(run.series.deviceId).writer.add(new HeldRun(message, run));
    }
  }

  private finish({ run: { message }, from, to }: SliceOf<HeldRun>): void {
    message.pointsLeft -= to - from;
    if (message.pointsLeft > 0 || message.state !== 'held') return;
    this.conclude(message, 'stored');
    this.admitWaiting();
  }

  private admitWaiting(): void {
    if (this.waiting.empty || this.stopping) return;
    this.waiting.admit('live', (next, decoded) => this.pour(next, decoded));
    this.waiting.admit('backfill', (next, decoded) => this.pour(next, decoded));
  }

  private conclude(message: HeldMessage, outcome: Outcome): void {
    message.state = 'ending';
    this.room.setPoints(message, 0);
    if (message.faults) this.settlement.deadLetter(message, message.faults, outcome === 'stored');
    else this.settlement.settle(message, outcome);
  }

  /**
   * Finishes the writes that are open, rolls them up and acks what is then complete; all else is
   * nacked. It does not wait for a shard that is down.
   */
  async stop(timeoutMs: number): Promise<void> {
    const { clock } = this.around;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    const shards = [...this.shards.values()];
    this.stopping = true;
    this.evacuation?.stop();
    for (const shard of shards) shard.writer.stop();
    const busy = (): boolean =>
      shards.some((shard) => !shard.idle && !(shard.connection.troubled && shard.down)) ||
      this.settlement.deadLettersInFlight + (this.spiller?.inFlight ?? 0) > 0;
    while (busy() && clock.monotonicMs() < deadlineMs) {
      for (const shard of shards) shard.flush();
      await sleep(clock, DRAIN_POLL_MS);
    }
    const writesMayLand = shards.some((shard) => !shard.idle);
    for (const shard of shards) shard.abort();
    this.settlement.close(writesMayLand);
  }

  tune(settings: PipelineSettings): void {
    this.room.useFlowControl(settings.flowControl);
    for (const shard of this.shards.values()) shard.tune(settings);
  }

  observe(observer: Observer): void {
    this.around.observer = observer;
  }

  get stats(): PipelineStats {
    return {
      ...structuredClone(this.counts),
      outcomes: { ...this.settlement.outcomes },
      capacityPoints: this.settings.capacityPoints,
      heldMessages: this.room.messages,
      heldBytes: this.room.bytes,
      lanes: { live: this.laneStats('live'), backfill: this.laneStats('backfill') },
      shards: [...this.shards.values()].map((shard) => shard.stats),
      sinceLastMessageMs: this.around.clock.monotonicMs() - this.lastMessageAtMs,
      deadLetterProblem: this.settlement.deadLetterProblem,
      spillwayProblem: this.spiller?.problem,
    };
  }

  /** No more points can enter the bucket until a message is settled. */
  private get pressed(): boolean {
    return this.room.someSourceIsFull || !this.waiting.empty;
  }

  private warnOfHoldUp(): void {
    if (this.warnedOfHoldUp || this.spiller) return;
    this.warnedOfHoldUp = this.room.mainIsFull && this.room.backfillCrowdsMain;
    if (!this.warnedOfHoldUp) return;
    this.around.log.warn(
      {},
      'Backfill fills the subscription, so live readings wait behind it in Pub/Sub. Set PUBSUB_SPILLWAY_TOPIC to let them pass',
    );
  }

  private laneStats(lane: Lane): LaneStats {
    const { clock } = this.around;
    const [nowMs, wallMs] = [clock.monotonicMs(), clock.wallMs()];
    return {
      heldPoints: this.room.points[lane],
      queuedPoints: [...this.shards.values()].reduce(
        (n, { bucket }) => n + bucket.pointsIn(lane),
        0,
      ),
      waitingMessages: this.waiting.lengthOf(lane),
      waitingPoints: this.waiting.pointsIn(lane),
      ...this.room.agesOf(lane, nowMs, wallMs),
    };
  }
}

function outcomeOfNothing({ skipped, unsampled, tooOld }: Decoded): Outcome {
  if (skipped) return 'skipped';
  return unsampled + tooOld > 0 ? 'discarded' : 'empty';
}
