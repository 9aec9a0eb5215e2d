import { LocalAllowance } from '#leaky-bucket';
import { type Delivery, Pipeline, type PipelineSettings } from '#pipeline';
import { baseTierOf, createDecoder, type Tier } from '#readings';
import { windowStart } from './calendar';
import { isPoisoned, Ledger } from './ledger';
import type { Ending, Lease, Message, Stream } from './memory-broker';
import type { Point } from './memory-database';
import { type Fate, MemoryStore, type Request } from './memory-store';
import { ProcessClock } from './process-clock';
import { shardOf } from './traffic';
import { fateOf, legMs } from './request-faults';
import { show, type Stored, type World } from './world';

const quiet = (): void => undefined;
const NO_LOG = { debug: quiet, info: quiet, warn: quiet, error: quiet };
/** The longer ones outlast the overlap of two looks, and the age at which a look is stale. */
const STALLS_MS = [2000, 20_000, 400_000, 400_000, 4_000_000];
const MOST_REQUESTS = 20_000;

/** A message that the worker has received and not acked. */
export interface Holding {
  readonly since: number;
  leases: number;
  /** Minutes of its series have been sent since. */
  begun: boolean;
  safe?: 'dead-lettered' | 'spilled';
}

/** One process: the real pipeline, with its ports wired to the doubles and watched by a ledger. */
export class Worker {
  readonly pipeline: Pipeline;
  readonly ledger: Ledger;
  readonly held = new Map<Message, Holding>();
  /** Spilled from a shard that was down, when their writing had begun and could not be undone. */
  readonly evacuated: Message[] = [];
  readonly clock: ProcessClock;
  /** When the last of its writes takes effect. */
  lastEffectAtMs = 0;
  stopping = false;
  private stream: Stream | undefined;
  /** By shard: the rollups of the latest batch, which begins at a first-tier write after a mark. */
  private readonly batches: { stored: Stored[]; marked: boolean }[] = [];
  private requests = 0;
  private readonly baseTier: Tier;
  private readonly settings: PipelineSettings;

  constructor(
    readonly name: string,
    private readonly world: World,
    private readonly onDeath: (worker: Worker) => void,
  ) {
    const { scenario, dice, complain } = world;
    const { settings } = scenario;
    this.baseTier = baseTierOf(settings.layout);
    const clock = (this.clock = new ProcessClock(world.clock));
    this.ledger = new Ledger(scenario, (check, detail) => complain(check, `${name}: ${detail}`));
    const shards = Array.from({ length: scenario.shards }, (_, shard) => ({
      name: String(shard),
      store: this.storeOf(shard),
      allowance: new LocalAllowance(clock, settings.rate, scenario.burstSeconds),
    }));
    // Workers that keep different rhythms meet at more points of each other's batches.
    const rhythm = {
      batchPoints: dice.pick([1, 5000]),
      flushIntervalMs: dice.pick([5, 1000, 3000]),
    };
    this.settings = scenario.duel ? { ...settings, ...rhythm } : settings;
    this.pipeline = new Pipeline(
      {
        decoder: createDecoder(settings.layout),
        shards,
        locate: (deviceId) => String(shardOf(deviceId)),
        deadLetters: { send: (delivery) => this.republish(delivery, 'dead-lettered') },
        jobs: scenario.jobs ? world.jobs.portFor(clock, () => dice.fraction() * 5000) : undefined,
        spillway: scenario.spillway
          ? { spill: (delivery) => this.republish(delivery, 'spilled') }
          : undefined,
      },
      this.settings,
      { clock, log: NO_LOG, random: dice.fraction, onFatal: this.crash },
    );
    this.reload();
    const starts = [...this.pipeline.shards.values()].map((shard) => shard.start());
    Promise.any(starts).then(this.connect).catch(this.crash);
  }

  /** Takes up the world's `CLOSED_BEFORE`. */
  reload(): void {
    const { closedBefore: closedBeforeMinute } = this.world;
    if (closedBeforeMinute === 0) return;
    this.pipeline.decoder = createDecoder(this.settings.layout, { closedBeforeMinute });
    this.pipeline.tune({ ...this.settings, closedBeforeMinute });
  }

  private storeOf(shard: number): MemoryStore {
    const { world, name } = this;
    const store = new MemoryStore(world.clock, world.nodes[shard], name, this.clock);
    this.batches[shard] = { stored: [], marked: false };
    store.slotSeconds = world.scenario.settings.layout.journal?.slotSeconds ?? 60;
    store.mostPoints = world.scenario.faults.mostPointsPerRequest;
    store.fields = world.scenario.settings.layout.fields;
    store.refuses = (tier, point) => this.refuses(tier, point);
    store.fateOf = (request) => this.sent(request, shard);
    store.onStored = (tier, point) => this.landed(tier, point, shard);
    world.pauses.guard(store, this.clock);
    store.onReply = ({ kind, tier }, reply) => {
      if (kind === 'write') world.count(`write ${(reply as { kind: string }).kind}`);
      world.trace?.(`${name} hears of ${kind} ${tier}: ${text(reply)}`);
    };
    return store;
  }

  private readonly crash = (error: unknown): void => {
    this.world.complain('crash', `${this.name}: ${(error as Error).stack}`);
  };

  private readonly connect = (): void => {
    const { broker, scenario } = this.world;
    const { honoursFlowControl, settings } = scenario;
    this.stream = broker.connect({
      // The subscriber stops the stream of a server that ignores flow control, but some get through.
      maxMessages: honoursFlowControl ? settings.flowControl.maxMessages : 2000,
      clock: this.clock,
      receive: (lease) => this.receive(lease),
      onEnding: (lease, ending) => this.ended(lease, ending),
    });
  };

  private receive(lease: Lease): void {
    const { world } = this;
    const { dice, scenario } = world;
    world.trace?.(`${this.name} receives #${lease.id}`);
    const since = this.ledger.received(world.letterOf(lease.message));
    const holding = this.held.get(lease.message) ?? { since, leases: 0, begun: false };
    if (holding.leases++ > 0) world.count('joined copy');
    this.held.set(lease.message, holding);
    if (lease.message.deliveries < 4 && dice.chance(scenario.faults.lapse)) {
      world.clock.after(dice.fraction() * 2000, () => world.broker.lapse(lease));
    }
    this.pipeline.receive(lease);
    if (dice.chance(scenario.flood ? 0.005 : 0.15)) this.checkMemory();
  }

  private ended({ message }: Lease, ending: Ending): void {
    const { world } = this;
    const holding = this.held.get(message)!;
    world.trace?.(`${this.name} ${ending}s #${message.id} ${holding.safe ?? ''}`);
    // What a stopping worker gives back still counts as in its hands when it dies.
    if (ending !== 'ack' && this.stopping) return;
    if (--holding.leases === 0) this.held.delete(message);
    world.count(ending === 'ack' ? (holding.safe ?? ending) : ending);
    if (holding.safe === 'spilled' && holding.begun && world.scenario.shards > 1) {
      world.count('evacuated');
      this.evacuated.push(message);
    }
    if (ending !== 'ack' || holding.safe === 'spilled') return;
    if (world.jobs.isCancelled(message)) {
      world.count('cancelled');
      return;
    }

    const { points, malformed } = world.letterOf(message);
    const blamed = ({ key }: Point): boolean => key === world.refusedRollup?.key;
    const hasCause = malformed || points.some(isPoisoned) || points.some(blamed);
    if (holding.safe ? !hasCause : malformed) {
      world.complain('dead-letter', `#${message.id} was ${holding.safe ?? 'acked with a fault'}`);
    }
    const tiers = world.scenario.settings.layout.resolutions.length;
    for (const point of points) {
      if (holding.safe && isPoisoned(point)) continue;
      this.ledger.acked(point, holding.since, holding.safe && blamed(point) ? 1 : tiers);
    }
  }

  private republish(delivery: Delivery, safe: Holding['safe']): Promise<void> {
    const { dice, scenario, broker } = this.world;
    const fails = dice.chance(scenario.faults.failedPublish);
    const message = broker.messages[Number(delivery.id)];
    if (delivery.data !== message.data) this.world.complain('ack', `#${message.id} lost its body`);
    return new Promise((resolve, reject) => {
      this.clock.after(legMs(dice, scenario), () => {
        if (safe === 'spilled' && (!fails || dice.chance(0.3))) broker.spill(delivery);
        const holding = this.held.get(message);
        if (holding && !fails) holding.safe = safe;
        if (fails) reject(new Error('the topic did not answer'));
        else resolve();
      });
    });
  }

  private sent(request: Request, shard: number): Fate {
    const { world } = this;
    const { dice, scenario } = world;
    const { kind, tier, points, spans, sentAtMs } = request;
    const fate = fateOf(dice, scenario, request);
    const { effectMs = 0, replyMs = 0 } = fate;
    world.trace?.(`${this.name} sends ${kind} ${tier} ${show(points)}${text(spans).slice(1, -1)}`);
    if (++this.requests > MOST_REQUESTS) world.complain('finish', 'endless requests');
    this.upset(replyMs);
    if (kind === 'mark') this.batches[shard].marked = true;
    if (kind !== 'write') return fate;

    const settleMs = fate.failure?.kind === 'timed-out' ? scenario.settings.settleMs : 0;
    this.ledger.sent(request, shard, replyMs + settleMs, world.pauses.releasing);
    if (effectMs < Infinity)
      this.lastEffectAtMs = Math.max(this.lastEffectAtMs, sentAtMs + effectMs);
    if (tier === (this.baseTier === 'journal' ? 0 : 1) && this.batches[shard].marked)
      this.batches[shard] = { stored: [], marked: false };
    for (const [message, holding] of tier === this.baseTier && !scenario.flood ? this.held : []) {
      holding.begun ||= world
        .letterOf(message)
        .points.some((p) => points.some((q) => p.key === q.key));
    }
    // In a request with a refusal, any point may or may not be stored.
    const partial = points.some((point) => this.refuses(tier, point));
    return partial ? { ...fate, takes: () => dice.chance(0.6) } : fate;
  }

  private refuses(tier: Tier, point: Point): boolean {
    if (tier === this.baseTier) return isPoisoned(point);
    const { refusedRollup: refused, scenario } = this.world;
    if (tier !== refused?.tier || point.key !== refused.key) return false;
    const { minutes } = scenario.settings.layout.resolutions[tier];
    return point.minute === windowStart(scenario.place, minutes, refused.minute);
  }

  private landed(tier: Tier, point: Point, shard: number): void {
    const stored = { worker: this.name, tier, point, orphaned: false };
    if (this.clock.dead) this.orphan(stored);
    this.world.trace?.(`${this.name}'s point lands in tier ${tier}: ${show([point])}`);
    this.world.history.push(stored);
    this.ledger.landed(tier, point);
    if (tier !== this.baseTier && typeof tier === 'number') this.batches[shard].stored.push(stored);
  }

  /** Upsets come while a request is out, or just after, since that is when they can do harm. */
  private upset(replyMs: number): void {
    const { world } = this;
    const { dice, scenario } = world;
    if (world.upsetsLeft === 0) return;
    const kind = (['stall', 'kill', 'stop'] as const).find((k) => dice.chance(scenario.faults[k]));
    if (!kind) return;
    world.upsetsLeft--;
    this.clock.after(dice.fraction() * replyMs * 1.2, () => {
      world.trace?.(`${this.name}: ${kind}`);
      world.count(kind);
      if (kind === 'stall') this.stall(dice.pick(STALLS_MS));
      else if (kind === 'kill') this.die();
      else this.stop();
    });
  }

  private stall(ms: number): void {
    const { stream, world } = this;
    this.clock.stall(ms);
    if (!stream || world.scenario.faults.lapse === 0 || ms < 60_000) return;
    stream.open = false;
    world.clock.after(60_000, () => world.broker.lapseAll(stream));
    this.clock.after(ms, () => {
      if (!this.stopping) world.broker.reopen(stream);
    });
  }

  private stop(): void {
    if (this.stopping || !this.stream) return;
    this.stopping = true;
    this.stream.open = false;
    this.pipeline.stop(this.world.dice.pick([50, 1000, 20_000])).then(() => this.die(), this.crash);
  }

  private die(): void {
    this.clock.dead = true;
    for (const stored of this.batches.flatMap((batch) => batch.stored)) this.orphan(stored);
    if (this.stream) this.world.broker.disconnect(this.stream);
    this.onDeath(this);
  }

  /** A window that holds one of its messages' minutes is no orphan: the message comes again. */
  private orphan(stored: Stored): void {
    const { place, settings } = this.world.scenario;
    if (typeof stored.tier !== 'number') return;
    const { minutes } = settings.layout.resolutions[stored.tier];
    const inside = ({ key, minute }: Point): boolean =>
      key === stored.point.key && windowStart(place, minutes, minute) === stored.point.minute;
    stored.orphaned = ![...this.held.keys()].some((m) =>
      this.world.letterOf(m).points.some(inside),
    );
  }

  checkMemory(idle = false): void {
    const { largestMessagePoints: largest, scenario, complain } = this.world;
    const { capacityPoints, cacheBytes } = scenario.settings;
    const { lanes, heldMessages, heldBytes, shards } = this.pipeline.stats;
    const points = lanes.live.heldPoints + lanes.backfill.heldPoints;
    // An empty lane takes any one message.
    if (points > Math.max(capacityPoints, largest) + largest || heldMessages > 2000) {
      complain('memory', `${this.name} holds ${points} points in ${heldMessages} messages`);
    }
    if (lanes.live.waitingMessages + lanes.backfill.waitingMessages > 0)
      this.world.count('waiting');
    if (!idle) return;
    if (
      points !== 0 ||
      heldMessages !== 0 ||
      heldBytes !== 0 ||
      shards.some(({ queuedPoints }) => queuedPoints !== 0)
    ) {
      complain('memory', `${this.name} is idle, with ${points} points and ${heldBytes} bytes`);
    }
    const cached = shards.reduce((sum, shard) => sum + shard.cacheBytes, 0);
    if (cached > cacheBytes || cached < 0) {
      complain('memory', `${this.name} has a cache of ${cached} bytes`);
    }
  }
}

function text(value: unknown): string {
  return JSON.stringify(value instanceof Map ? Object.fromEntries(value) : (value ?? 'done'));
}
