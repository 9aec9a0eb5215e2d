import { sleep } from '#common';
import type { Lane } from '#leaky-bucket';
import type { Decoded, Decoder, Fault } from '#readings';
import type { SliceOf } from '#storage';
import { Admission } from './admission';
import { AttributeSampler } from './attribute-sampler';
import { BeingWritten } from './being-written';
import { Cautions } from './cautions';
import type { Context } from './context';
import { Evacuation } from './evacuation';
import { HeldMessage, HeldRun } from './held-message';
import { HeldMessages } from './held-messages';
import { JobMessages } from './job-messages';
import { LaneClassifier } from './lanes';
import { MappingStage } from './mapping-stage';
import type { DeadLetters, Delivery, FlowControl, Jobs, Spillway } from './ports';
import type { Place } from './queue';
import { ReplacementWatch } from './replacements';
import { Settlement } from './settlement';
import { Shard, type ShardPorts, type ShardSettings } from './shard';
import { SpillRules } from './spill-rules';
import { Spiller } from './spiller';
import type { IntakeCounts, LaneStats, Observer, PipelineStats } from './stats';

const DRAIN_POLL_MS = 20;
const LARGE_BODY_POLL_MS = 500;
/** A stream may have been opened for less than all of the flow control, and be full this early. */
const NEARLY_FULL = 0.5;
/** With no spillway, backfill that uses this share may have filled the stream. */
const HOLD_UP_SHARE = 0.7;

export interface PipelineSettings extends ShardSettings {
  readonly capacityPoints: number;
  readonly flowControl: FlowControl;
  readonly liveWindowMs: number;
  readonly livePointsPerMinute: number;
  /** The share of devices that the decoder keeps, if it does not keep all. */
  readonly samplePercent?: number;
}

export interface PipelinePorts {
  readonly decoder: Decoder;
  readonly shards: readonly ShardPorts[];
  /** Gives the name of a device's shard. It is not needed with one shard. */
  readonly locate?: (deviceId: string) => string;
  readonly deadLetters: DeadLetters;
  readonly spillway?: Spillway;
  /** Without this, all backfill is one job and nothing is cancelled. */
  readonly jobs?: Jobs;
}

/** A message's way from receipt to ack. `takeIn`, `finish` and `settle` are the whole of it. */
export class Pipeline {
  decoder: Decoder;
  /** Each must be started. Until then its points wait in its bucket. */
  readonly shards: ReadonlyMap<string, Shard>;
  private readonly shardOf: (deviceId: string) => Shard;
  private readonly held: HeldMessages;
  private readonly lanes: LaneClassifier;
  private readonly admission: Admission;
  private readonly beingWritten = new BeingWritten();
  private readonly settlement: Settlement;
  private readonly spiller: Spiller | undefined;
  private readonly spillRules: SpillRules | undefined;
  private readonly evacuation: Evacuation | undefined;
  private readonly jobs: JobMessages;
  private readonly sampler: AttributeSampler;
  private readonly mapping: MappingStage;
  private readonly cautions: Cautions;
  /** There is none where the journal keeps every second's reading. */
  private readonly replacements: ReplacementWatch | undefined;
  private readonly counts: IntakeCounts = {
    pointsIn: { live: 0, backfill: 0 },
    gaps: 0,
    unsampledReadings: 0,
    tooOldReadings: 0,
    redeliveries: 0,
    floodMessages: 0,
  };
  private received = 0;
  private lastMessageAtMs: number;
  private warnedOfHoldUp = false;
  private stopping = false;

  constructor(
    ports: PipelinePorts,
    settings: PipelineSettings,
    private readonly context: Context,
  ) {
    this.decoder = ports.decoder;
    this.held = new HeldMessages(settings.flowControl);
    this.lanes = new LaneClassifier(settings.liveWindowMs, settings.livePointsPerMinute);
    this.admission = new Admission(settings.capacityPoints, settings.layout);
    this.settlement = new Settlement(this.held, ports.deadLetters, context);
    this.spiller = ports.spillway && new Spiller(ports.spillway, context);
    this.cautions = new Cautions(context);
    this.replacements =
      settings.layout.journal?.slotSeconds === 1
        ? undefined
        : new ReplacementWatch(settings.layout, this.cautions);
    this.lastMessageAtMs = context.clock.monotonicMs();
    const perShard = { ...settings, cacheBytes: settings.cacheBytes / ports.shards.length };
    this.shards = new Map(ports.shards.map((p) => [p.name, new Shard(p, perShard, context, this)]));
    const [first] = this.shards.values();
    const { locate } = ports;
    this.shardOf = locate && this.shards.size > 1 ? (id) => this.shard(locate(id)) : () => first;
    this.jobs = new JobMessages(ports.jobs, this.held, this.shardOf);
    this.sampler = new AttributeSampler(settings.samplePercent, context.log);
    this.mapping = new MappingStage(
      {
        decoder: () => this.decoder,
        flow: () => this.held.flow,
        mayDecode: (message) => this.admission.capacity.mayDecode(message),
        spillsUnread: (message) => this.spillRules?.spillsUnread(message) ?? false,
        staysUnread: (message) => this.spillRules?.staysUnread(message) ?? false,
        skip: (message) => this.sampler.skip(message),
        keepsOrder: !settings.layout.journal,
      },
      this.spiller,
      context,
    );
    this.finish().catch((error: unknown) => context.onFatal(error));
    if (!this.spiller) return;
    this.spillRules = new SpillRules(this.shards, this.held, this.admission, this.spiller);
    this.evacuation = new Evacuation(
      this.shards,
      this.held,
      this.jobs,
      this.spillRules,
      this.spiller,
      context,
    );
  }

  /** Holds every delivery that it is given. The subscriber is what limits how many there are. */
  receive(delivery: Delivery): void {
    this.lastMessageAtMs = this.context.clock.monotonicMs();
    const held = this.held.find(delivery);
    if (held) {
      this.counts.redeliveries++;
      held.renewLease(delivery);
    } else if (this.stopping) {
      this.settlement.outcomes.returned++;
      delivery.nack();
    } else {
      void this.takeIn(new HeldMessage(delivery, this.received++, this.lastMessageAtMs));
    }
  }

  /** A step that seldom waits gives a promise only when it must, since each `await` costs CPU time. */
  private async takeIn(message: HeldMessage): Promise<void> {
    try {
      // 1. Receive. From here on, a message that is spilled or cancelled is `withdrawn`, and passes
      // through to step 6.
      this.held.add(message);
      const cancellationLookup = this.jobs.receive(message);

      // 2. Decode. Any mapping comes first, on another thread.
      if (this.mapping.isNeeded) {
        await this.mapping.map(message, cancellationLookup);
        // Live messages may have passed this one. The mapping stage sees to it that their readings
        // still win, so the later steps can take this for the time of receipt.
        message.sequence = this.received++;
      }
      // Each subscription's messages take turns to be decoded, which keeps their order.
      const arrivals = this.admission.arrivals[message.delivery.source];
      let turn = arrivals.join(message);
      if (cancellationLookup) await cancellationLookup;
      while (!arrivals.isFirst(turn) && !message.withdrawn) await message.sleep();
      if (this.spillRules?.spillsUnread(message)) turn = await this.spillUnread(message, turn);
      if (!message.withdrawn && !this.admission.capacity.mayDecode(message)) {
        await this.spillOrWaitToDecode(message);
      }
      // A shutdown gives back whatever is still held when it ends.
      if (this.stopping && !message.withdrawn) return;

      // 3. Admit. The readings enter the bucket, now or when there is room, or the message is spilled.
      const waiting = message.withdrawn ? undefined : this.decodeAndAdmit(message, turn);
      this.mapping.leave(message);
      if (waiting) await waiting;
      arrivals.leave(turn);
      this.beingWritten.add(message);
    } catch (error) {
      this.context.onFatal(error);
    }
  }

  private async finish(): Promise<void> {
    for (;;) {
      // 4. Write, and 5. roll up. The shards do both in batches that hold many messages' readings.
      const done = await this.beingWritten.takeDone();

      // 6. Settle. A slow dead letter must not hold up the other messages, so none is awaited.
      for (const message of done) void this.settle(message);
    }
  }

  /** The ack comes last of all. */
  private async settle(message: HeldMessage): Promise<void> {
    try {
      if (message.step === 'writing') this.admission.release(message);
      message.step = 'settling';
      let outcome = message.result;
      if (message.faults && !message.spilled) {
        outcome = await this.settlement.deadLetter(message, message.faults);
      }
      const jobReport = this.jobs.count(message, outcome);
      if (jobReport) await jobReport;
      this.settlement.settle(message, outcome);
    } catch (error) {
      this.context.onFatal(error);
    }
  }

  /** Later messages pass meanwhile, so one that could not be spilled counts as received anew. */
  private async spillUnread(message: HeldMessage, turn: Place): Promise<Place> {
    const arrivals = this.admission.arrivals[message.delivery.source];
    arrivals.leave(turn);
    await this.spiller?.spill(message);
    if (message.withdrawn) return turn;
    message.sequence = this.received++;
    const nextTurn = arrivals.join(message);
    while (!arrivals.isFirst(nextTurn) && !message.cancelled) await message.sleep();
    return nextTurn;
  }

  private async spillOrWaitToDecode(message: HeldMessage): Promise<void> {
    while (!this.stopping && !this.admission.capacity.mayDecode(message)) {
      if (this.spiller?.accepts(message)) await this.spiller.spill(message);
      if (message.withdrawn) return;
      await sleep(this.context.clock, LARGE_BODY_POLL_MS);
    }
  }

  /** Times are judged by Pub/Sub's clock, so the result is the same whenever this is called. */
  private decode(message: HeldMessage): Decoded {
    const body = message.mapped ?? message.delivery;
    const decoded = 'data' in body ? this.decoder.decode(body, message.delivery.sentAtMs) : body;
    this.mapping.decoded(message, decoded);
    return decoded;
  }

  /** The readings are not kept while a message waits, since they can far outweigh its body. */
  private decodeAndAdmit(message: HeldMessage, turn: Place): Promise<void> | undefined {
    const decoded = this.decode(message);
    if (message.mapped) this.sampler.check(message.delivery, decoded);
    message.points = decoded.points;
    message.decodedBytes = decoded.heldBytes;
    this.chooseLane(message, decoded);
    message.job?.see(message.points);
    this.watchForEvacuation(message, decoded);
    const spiller = this.spillRules?.spillsOnArrival(message) ? this.spiller : undefined;
    if (!spiller) this.counts.pointsIn[message.lane] += message.points;
    if (!spiller && (message.points === 0 || this.admission.isOpenTo(message))) {
      this.addToBuckets(message, decoded);
      return undefined;
    }
    this.admission.stepAside(message, decoded.runs, turn);
    return this.spillOrWaitForRoom(message, spiller);
  }

  private chooseLane(message: HeldMessage, { runs }: Decoded): void {
    if (message.lane === 'backfill') return;
    const verdict = this.lanes.classify(runs, message.queuedAtMs);
    if (verdict === 'flood') this.counts.floodMessages++;
    if (verdict !== 'live' || this.admission.capacity.isOversize(message))
      this.jobs.moveToBackfill(message);
  }

  /** Notes the shards that a message needs, so that it can be spilled if one of them goes down. */
  private watchForEvacuation(message: HeldMessage, { runs }: Decoded): void {
    if (!this.evacuation) return;
    this.evacuation.watch();
    if (this.shards.size > 1)
      message.shards = new Set(runs.map(({ series }) => this.shardOf(series.deviceId).name));
  }

  private async spillOrWaitForRoom(
    message: HeldMessage,
    spiller: Spiller | undefined,
  ): Promise<void> {
    if (spiller) {
      await spiller.spill(message);
      if (!message.spilled) this.counts.pointsIn[message.lane] += message.points;
    }
    const admitted = this.admission.waitForRoom(message, () => {
      const decoded = this.decode(message);
      this.admission.stepBack(message, decoded.runs);
      this.addToBuckets(message, decoded);
    });
    this.hurryIfBackedUp();
    await admitted;
    if (message.step === 'waiting') this.admission.stepBack(message, []);
  }

  /** Puts the readings into their shards' buckets, from which they leak at the set rate. */
  private addToBuckets(message: HeldMessage, decoded: Decoded): void {
    message.startWriting(decoded);
    this.counts.gaps += decoded.gaps;
    this.counts.unsampledReadings += decoded.unsampled;
    this.counts.tooOldReadings += decoded.tooOld;
    if (decoded.unsetClock > 0)
      this.cautions.note('unset-clock', decoded.unsetClockDevice ?? '', decoded.unsetClock);
    this.admission.capacity.take(message);
    for (const run of decoded.runs) {
      if (message.lane === 'live') this.replacements?.see(run);
      const heldRun = new HeldRun(message, run);
      message.runs?.push(heldRun);
      this.shardOf(heldRun.deviceId).add(heldRun);
    }
    this.hurryIfBackedUp();
  }

  /** A shard calls this when it has written some minutes, or InfluxDB has refused them for good. */
  minutesWritten(shard: Shard, slices: readonly SliceOf<HeldRun>[], fault?: Fault): void {
    for (const slice of slices) {
      if (fault) slice.run.addFault(fault);
      else this.admission.overtaking?.stored(slice, shard.bucket);
    }
    // Refused points are rolled up too, because InfluxDB may have stored them all the same.
    shard.rollUp(slices);
    for (const slice of slices) this.jobs.written(slice, !fault);
  }

  /** A shard calls this when all the rollups of some minutes are stored, or one is refused for good. */
  rolledUp({ run, from, to }: SliceOf<HeldRun>, fault?: Fault): void {
    const { message } = run;
    if (fault) run.addFault(fault);
    message.pointsLeft -= to - from;
    if (message.pointsLeft === 0) message.wake();
  }

  /** Few more points will come until some messages are acked, so batches should not wait to fill. */
  get isBackedUp(): boolean {
    const shareUsed = Math.max(this.held.shareUsed('main'), this.held.shareUsed('backfill'));
    return shareUsed >= NEARLY_FULL || this.admission.someoneWaits;
  }

  private hurryIfBackedUp(): void {
    if (!this.isBackedUp) return;
    for (const shard of this.shards.values()) shard.hurry();
    if (
      this.warnedOfHoldUp ||
      this.spiller ||
      this.held.shareUsed('backfillOnMain') < HOLD_UP_SHARE
    )
      return;
    this.warnedOfHoldUp = true;
    this.context.log.warn(
      {},
      'Backfill fills the subscription, so live readings wait behind it in Pub/Sub. Set PUBSUB_SPILLWAY_TOPIC to let them pass',
    );
  }

  /**
   * Finishes the writes that are open, rolls them up and acks what is then complete. All else is
   * given back to Pub/Sub. It does not wait for a shard that is down.
   */
  async stop(timeoutMs: number): Promise<void> {
    const { clock } = this.context;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    const shards = [...this.shards.values()];
    this.stopping = this.admission.closed = true;
    if (this.spiller) this.spiller.stopped = true;
    this.evacuation?.stop();
    this.mapping.stop();
    for (const shard of shards) shard.stopWriting();
    this.jobs.stop();
    const busy = (): boolean =>
      shards.some((shard) => !shard.idle && !(shard.connection.troubled && shard.down)) ||
      this.settlement.deadLettersInFlight +
        this.jobs.awaitingReport +
        (this.spiller?.inFlight ?? 0) >
        0;
    while (busy() && clock.monotonicMs() < deadlineMs) {
      for (const shard of shards) shard.flush();
      await sleep(clock, DRAIN_POLL_MS);
    }
    const writesMayLand = shards.some((shard) => !shard.idle);
    for (const shard of shards) shard.abort();
    if (!writesMayLand) this.jobs.countReturned();
    this.settlement.close(writesMayLand);
  }

  shard(name: string): Shard {
    const shard = this.shards.get(name);
    if (!shard) throw new RangeError(`There is no shard named ${name}`);
    return shard;
  }

  /** Applies the settings that can change while the worker runs. */
  tune(settings: PipelineSettings): void {
    this.held.flow = settings.flowControl;
    for (const shard of this.shards.values()) shard.tune(settings);
  }

  observe(observer: Observer): void {
    this.context.observer = observer;
  }

  get stats(): PipelineStats {
    const { clock } = this.context;
    const shards = [...this.shards.values()];
    const laneStats = (lane: Lane): LaneStats => ({
      heldPoints: this.admission.capacity.points[lane],
      queuedPoints: shards.reduce((sum, { bucket }) => sum + bucket.pointsIn(lane), 0),
      ...this.held.statsOf(lane, clock.monotonicMs(), clock.wallMs()),
    });
    return {
      ...structuredClone(this.counts),
      outcomes: { ...this.settlement.outcomes },
      cautions: { ...this.cautions.seen },
      capacityPoints: this.admission.capacity.mostPoints,
      heldMessages: this.held.count,
      heldBytes: this.held.bodyBytes + this.admission.waitingBytes,
      lanes: { live: laneStats('live'), backfill: laneStats('backfill') },
      shards: shards.map((shard) => shard.stats),
      sinceLastMessageMs: clock.monotonicMs() - this.lastMessageAtMs,
      deadLetterProblem: this.settlement.deadLetterProblem,
      spillwayProblem: this.spiller?.problem,
    };
  }
}
