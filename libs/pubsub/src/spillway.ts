import type { protos } from '@google-cloud/pubsub';
import { type Clock, sleep, SluiceError } from '#common';
import type { Delivery, Spillway } from '#pipeline';
import { type Client, connect, readSubscription } from './client';
import { Added, wrap } from './envelope';
import { explain, Status, statusOf } from './errors';
import { type ProbeRecord, SpillwayProbe } from './probe';
import { Publisher } from './publisher';
import type { Subscriber } from './subscriber';

export interface SpillwayOptions {
  readonly client: Client;
  readonly topic: string;
  /** Receives from the subscription that must keep the copies. */
  readonly backfill: Subscriber;
  readonly record: ProbeRecord;
  readonly clock: Clock;
}

/** The backfill subscription's settings are read at each look while wrong, and else every 30 s. */
const LOOK_MS = 2000;
const LOOKS_WHILE_WELL = 15;
/** Reading settings counts against the project's quota of 6,000 such calls a minute. */
const BETWEEN_CONFIRMATIONS_MS = 250;
const TIMEOUT_MS = 5000;

/** A project may be named by its id or by its number, and nothing here can match the two. */
function isSameTopic(one: string, other: string): boolean {
  const [[, project, , topic], [, otherProject, , otherTopic]] = [one.split('/'), other.split('/')];
  const isNumber = (name: string): boolean => /^\d+$/.test(name);
  return (
    topic === otherTopic &&
    (project === otherProject || isNumber(project) !== isNumber(otherProject))
  );
}

/**
 * A topic with no subscription accepts a message and discards it. So a copy counts as kept only if
 * the backfill subscription is known to be attached before it is published, and to be there
 * afterwards. Its settings show that, or else a probe does.
 */
export class TopicSpillway implements Spillway {
  private readonly publisher: Publisher;
  private readonly probe: SpillwayProbe;
  private probeIsLost = false;
  /** What the backfill subscription's settings showed to be wrong, when they were last read. */
  private settingsProblem: string | undefined;
  private hasAnswer = false;
  private mayReadSettings = true;
  private lastConfirmation: Promise<unknown> = Promise.resolve();
  private nextConfirmation: Promise<void> | undefined;

  constructor(private readonly options: SpillwayOptions) {
    const { client, topic, backfill, record, clock } = options;
    this.publisher = new Publisher(client, topic);
    this.probe = new SpillwayProbe(this.publisher, backfill, record, clock);
  }

  /** The default spillway has been looked for, and is not there. */
  get absent(): boolean {
    return this.options.backfill.presence === 'absent';
  }

  /** It is not known to work yet, but nothing has failed. */
  get starting(): boolean {
    const { backfill } = this.options;
    return this.settingsProblem === undefined && (!this.hasAnswer || backfill.starting);
  }

  get problem(): string | undefined {
    const { backfill } = this.options;
    const cause =
      this.settingsProblem ??
      backfill.problem ??
      (this.hasAnswer ? this.probeProblem : `${backfill.name} has not been looked up yet`);
    return (
      cause &&
      `Nothing is spilled to ${this.publisher.name} until a subscription is known to keep it. ${cause}`
    );
  }

  private get probeProblem(): string | undefined {
    if (this.mayReadSettings || !this.probeIsLost) return undefined;
    return `A probe message has not come out of ${this.options.backfill.name}, so it may be attached to another topic; grant the account roles/pubsub.viewer on it, and run \`sluice check\``;
  }

  /** Call this with each delivery of the backfill subscription. */
  see(delivery: Delivery): void {
    this.probe.see(delivery);
    this.probeIsLost &&= !this.probe.isProven();
  }

  /** Keeps `problem` up to date until the signal aborts. Nothing is spilled before this is called. */
  async watch(signal: AbortSignal): Promise<void> {
    for (let look = 0; !signal.aborted; look++) {
      const isRound = look % LOOKS_WHILE_WELL === 0;
      const isDue = isRound || !this.hasAnswer || this.settingsProblem !== undefined;
      if (isDue && !this.absent) await this.readSettings();
      if (isRound && this.probeProblem !== undefined) this.prove().catch(() => undefined);
      await sleep(this.options.clock, LOOK_MS, signal).catch(() => undefined);
    }
  }

  async spill({ data, attributes, publishTimeMs }: Delivery): Promise<void> {
    const { backfill } = this.options;
    if (!this.mayReadSettings && this.problem === undefined) await this.prove();
    const { problem } = this;
    if (problem !== undefined) throw new SluiceError('pubsub-failed', problem);
    const { timesMissing } = backfill;
    await this.publisher.publish({
      data,
      attributes: wrap(attributes, {
        [Added.spilled]: 'true',
        [Added.publishTime]: new Date(publishTimeMs).toISOString(),
      }),
    });
    await (this.nextConfirmation ??= this.confirmInTurn());
    // One that was deleted and made again passes the confirmation, but lacks the copy.
    if (backfill.timesMissing !== timesMissing) {
      const message = `${backfill.name} was missing while a message was spilled, so it is kept`;
      throw new SluiceError('pubsub-failed', message);
    }
  }

  private async prove(): Promise<void> {
    this.probeIsLost = !(await this.probe.prove());
  }

  /** One confirmation serves every copy that was published before it began. */
  private confirmInTurn(): Promise<void> {
    const confirmation = this.lastConfirmation.then(async () => {
      this.nextConfirmation = undefined;
      const wasRead = this.mayReadSettings && (await this.readSettings());
      if (this.settingsProblem !== undefined) {
        throw new SluiceError('pubsub-failed', this.settingsProblem);
      }
      if (!wasRead) await this.options.backfill.confirmExists();
    });
    const rest = (): Promise<void> => sleep(this.options.clock, BETWEEN_CONFIRMATIONS_MS);
    this.lastConfirmation = confirmation.then(rest, rest);
    return confirmation;
  }

  private problemWith({
    detached,
    topic,
    filter,
  }: protos.google.pubsub.v1.ISubscription): string | undefined {
    const { name } = this.options.backfill;
    const remedy =
      'set PUBSUB_BACKFILL_SUBSCRIPTION to a subscription of PUBSUB_SPILLWAY_TOPIC, which `sluice setup` can make';
    if (detached || !isSameTopic(topic ?? '', this.publisher.name)) {
      const attachedTo = detached || topic === '_deleted-topic_' ? 'no topic' : String(topic);
      return `${name} is attached to ${attachedTo}, not to the spillway; ${remedy}`;
    }
    return filter
      ? `${name} has a filter, which could drop spilled messages; ${remedy}`
      : undefined;
  }

  /** Tells whether the settings could be read. A failure to reach Pub/Sub changes no verdict. */
  private async readSettings(): Promise<boolean> {
    const { client, backfill } = this.options;
    try {
      await connect(client, TIMEOUT_MS);
      const found = await readSubscription(client, backfill.name, TIMEOUT_MS);
      this.settingsProblem = this.problemWith(found);
      this.hasAnswer = this.mayReadSettings = true;
      return true;
    } catch (error) {
      const status = statusOf(error);
      if (status === Status.permissionDenied) {
        // From now on a probe decides, but a fault that the settings have shown still stands.
        this.mayReadSettings = false;
        if (!this.hasAnswer) this.settingsProblem = undefined;
        this.hasAnswer = true;
      } else if (status === Status.notFound || !this.hasAnswer) {
        this.settingsProblem = `Cannot look up ${backfill.name}: ${explain(error, 'roles/pubsub.viewer')}`;
      }
      return false;
    }
  }
}
