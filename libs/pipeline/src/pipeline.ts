import { sleep } from '#common';
import type { Lane } from '#leaky-bucket';
import type { Decoder } from '#readings';
import { Admission, type AdmissionSettings } from './admit/admission';
import { Intake } from './intake/intake';
import type { Context } from './model/context';
import type { HeldMessage } from './model/held-message';
import { HeldMessages } from './model/held-messages';
import type { DeadLetters, Delivery, FlowControl, Jobs, Spillway } from './model/ports';
import type { LaneStats, Observer, PipelineStats } from './model/stats';
import { Settlement } from './settle/settlement';
import { Spiller } from './spill/spiller';
import type { Shard, ShardSettings } from './write/shard';
import { Writing, type WritingPorts } from './write/writing';

const DRAIN_POLL_MS = 20;

export interface PipelineSettings extends AdmissionSettings, ShardSettings {
  readonly flowControl: FlowControl;
  /** The share of devices that the decoder keeps, if it does not keep all. */
  readonly samplePercent?: number;
}

export interface PipelinePorts extends WritingPorts {
  readonly decoder: Decoder;
  readonly deadLetters: DeadLetters;
  readonly spillway?: Spillway;
  /** Without this, all backfill is one job and nothing is cancelled. */
  readonly jobs?: Jobs;
}

/**
 * A message's way from receipt to ack: intake, admission, writing and settlement. Each stage hands
 * the message to the next. The spiller may take it off that way, and so may a job's cancellation.
 */
export class Pipeline {
  decoder: Decoder;
  private readonly held: HeldMessages;
  private readonly intake: Intake;
  private readonly admission: Admission;
  private readonly spiller: Spiller;
  private readonly writing: Writing;
  private readonly settlement: Settlement;

  constructor(
    ports: PipelinePorts,
    settings: PipelineSettings,
    private readonly context: Context,
  ) {
    this.decoder = ports.decoder;
    const held = (this.held = new HeldMessages(settings.flowControl, ports.jobs));
    const decoder = (): Decoder => this.decoder;

    this.intake = new Intake(held, ports.jobs, settings.samplePercent, context, {
      decoder,
      mayDecode: (message) => this.admission.capacity.mayDecode(message),
      divert: (message, otherwise) => this.spiller.divert(message, otherwise),
      withdraw: (messages) => this.withdraw(messages),
      next: (message) => this.admission.take(message),
    });
    this.admission = new Admission(held, settings, context, {
      decoder,
      onDecoded: (message, decoded) => {
        this.intake.checkSampling(message, decoded);
        this.writing.noteShards(message, decoded);
      },
      divert: (message, otherwise) => this.spiller.divert(message, otherwise),
      onWaiting: () => this.writing.hurryIfBackedUp(),
      next: (message, decoded) => this.writing.take(message, decoded),
    });
    this.writing = new Writing(ports, settings, context, {
      isBackedUp: () => held.mayFillAStream || this.admission.someoneWaits,
      next: (message) => this.settle(message),
    });
    this.settlement = new Settlement(held, ports.deadLetters, ports.jobs, context);

    const { intake, admission, writing } = this;
    this.spiller = new Spiller(
      ports.spillway,
      { held, intake, admission, writing },
      context,
      (messages) => this.withdraw(messages),
    );
  }

  /** Holds every delivery that it is given. The subscriber is what limits how many there are. */
  receive(delivery: Delivery): void {
    try {
      this.intake.receive(delivery);
    } catch (error) {
      this.context.onFatal(error);
    }
  }

  private settle(message: HeldMessage): void {
    if (message.step === 'settling') return;
    this.admission.release(message);
    this.settlement.take(message);
  }

  /**
   * Writes no more of messages that are spilled or cancelled. A spilled one is safe already, while
   * a cancelled one waits for the rollups of what it has written.
   */
  private withdraw(messages: readonly HeldMessage[]): void {
    this.admission.withdraw(messages);
    this.writing.withdraw(messages);
    for (const message of messages) {
      if (message.outcome === 'spilled' || message.pointsLeft === 0) this.settle(message);
    }
  }

  /**
   * Finishes the writes that are open, rolls them up and acks what is then complete. All else is
   * given back to Pub/Sub. It does not wait for a shard that is down.
   */
  async stop(timeoutMs: number): Promise<void> {
    const { clock } = this.context;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    this.intake.stop();
    this.admission.stop();
    this.spiller.stop();
    this.writing.stop(this.held.all());
    const isBusy = (): boolean =>
      this.writing.isBusy || this.settlement.isBusy || this.spiller.isBusy;
    while (isBusy() && clock.monotonicMs() < deadlineMs) {
      this.writing.flush();
      await sleep(clock, DRAIN_POLL_MS);
    }
    const writesMayLand = this.writing.abort();
    this.settlement.close(writesMayLand);
  }

  /** Each must be started. Until then its points wait in its bucket. */
  get shards(): ReadonlyMap<string, Shard> {
    return this.writing.shards;
  }

  shard(name: string): Shard {
    return this.writing.shard(name);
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
    const { held, intake, admission, spiller, settlement } = this;
    const { clock } = this.context;
    const shards = [...this.shards.values()];
    const laneStats = (lane: Lane): LaneStats => ({
      heldPoints: admission.capacity.pointsIn(lane),
      queuedPoints: shards.reduce((sum, { bucket }) => sum + bucket.pointsIn(lane), 0),
      ...held.statsOf(lane, clock.monotonicMs(), clock.wallMs()),
    });
    const { outcomes } = settlement;
    return {
      ...structuredClone(admission.counts),
      redeliveries: intake.redeliveries,
      outcomes: { ...outcomes, returned: outcomes.returned + intake.turnedAway },
      warnings: structuredClone(admission.warnings.seen),
      capacityPoints: admission.capacity.mostPoints,
      heldMessages: held.count,
      heldBytes: held.bytes,
      lanes: { live: laneStats('live'), backfill: laneStats('backfill') },
      shards: shards.map((shard) => shard.stats),
      sinceLastMessageMs: clock.monotonicMs() - intake.lastMessageAtMs,
      deadLetterProblem: settlement.deadLetterProblem,
      spillwayProblem: spiller.problem,
    };
  }
}
