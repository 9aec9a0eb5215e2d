import { type Clock, SharedTask, sleep, SluiceError } from '#common';
import type { Delivery, Spillway } from '#pipeline';
import { type SubscriptionSettings, takesFrom, topicOf } from './admin';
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

export const PAUSE_NEEDS_SPILLWAY =
  'BACKFILL_LEAK_RATE=0 needs a spillway, or paused backfill blocks live readings for good';

/** The backfill subscription's settings are read at each look while wrong, and else every 30 s. */
const LOOK_MS = 2000;
const LOOKS_WHILE_WELL = 15;
/** Reading settings counts against the project's quota of 6,000 such calls a minute. */
const BETWEEN_CONFIRMATIONS_MS = 250;
const TIMEOUT_MS = 5000;

/** Says why a backfill subscription would not keep all that is spilled to a topic, if it would not. */
export function drainProblem(backfill: SubscriptionSettings, spillway: string): string | undefined {
  const remedy =
    'set PUBSUB_BACKFILL_SUBSCRIPTION to a subscription of PUBSUB_SPILLWAY_TOPIC, which `sluice setup` can make';
  const name = String(backfill.name);
  if (!takesFrom(backfill, spillway)) {
    return `${name} is attached to ${topicOf(backfill) ?? 'no topic'}, not to the spillway; ${remedy}`;
  }
  if (!backfill.filter) return undefined;
  return `${name} has a filter, which could drop spilled messages; ${remedy}`;
}

/**
 * A topic with no subscription accepts a message and discards it. So a copy counts as kept only if
 * the backfill subscription is known to be attached before it is published, and to be there
 * afterwards. Its settings show that, or else a probe does.
 */
export class TopicSpillway implements Spillway {
  private readonly publisher: Publisher;
  private readonly probe: SpillwayProbe;
  /** One confirmation serves every copy that was published before it began. */
  private readonly confirmations: SharedTask<void>;
  /** What shows that the subscription is attached. It is undefined until a lookup is answered. */
  private proof: 'settings' | 'probe' | undefined;
  /** What the backfill subscription's settings showed to be wrong, when they were last read. */
  private settingsProblem: string | undefined;

  constructor(private readonly options: SpillwayOptions) {
    const { client, topic, backfill, record, clock } = options;
    this.publisher = new Publisher(client, topic);
    this.probe = new SpillwayProbe(this.publisher, backfill, record, clock);
    this.confirmations = new SharedTask(() => this.confirm(), clock, BETWEEN_CONFIRMATIONS_MS);
  }

  /** The default spillway has been looked for, and is not there. */
  get absent(): boolean {
    return this.options.backfill.presence === 'absent';
  }

  /** It is not known to work yet, but nothing has failed. */
  get starting(): boolean {
    return this.settingsProblem === undefined && (!this.proof || this.options.backfill.starting);
  }

  get problem(): string | undefined {
    const { backfill } = this.options;
    const cause =
      this.settingsProblem ??
      backfill.problem ??
      (this.proof ? this.probeProblem : `${backfill.name} has not been looked up yet`);
    return (
      cause &&
      `Nothing is spilled to ${this.publisher.name} until a subscription is known to keep it. ${cause}`
    );
  }

  private get probeProblem(): string | undefined {
    if (this.proof !== 'probe' || !this.probe.isLost) return undefined;
    return `A probe message has not come out of ${this.options.backfill.name}, so it may be attached to another topic; grant the account roles/pubsub.viewer on it, and run \`sluice check\``;
  }

  /** Call this with each delivery of the backfill subscription. */
  see(delivery: Delivery): void {
    this.probe.see(delivery);
  }

  /** Keeps `problem` up to date until the signal aborts. Nothing is spilled before this is called. */
  async watch(signal: AbortSignal): Promise<void> {
    for (let look = 0; !signal.aborted; look++) {
      const isRound = look % LOOKS_WHILE_WELL === 0;
      const isDue = isRound || !this.proof || this.settingsProblem !== undefined;
      if (isDue && !this.absent) await this.readSettings();
      if (isRound && this.probeProblem !== undefined) this.probe.prove().catch(() => undefined);
      await sleep(this.options.clock, LOOK_MS, signal).catch(() => undefined);
    }
  }

  async spill({ data, attributes, publishTimeMs }: Delivery): Promise<void> {
    const { backfill } = this.options;
    if (this.proof === 'probe' && this.problem === undefined) await this.probe.prove();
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
    await this.confirmations.next();
    // One that was deleted and made again passes the confirmation, but lacks the copy.
    if (backfill.timesMissing !== timesMissing) {
      const message = `${backfill.name} was missing while a message was spilled, so it is kept`;
      throw new SluiceError('pubsub-failed', message);
    }
  }

  /** Rejects unless the backfill subscription is still there. */
  private async confirm(): Promise<void> {
    const wasRead = this.proof === 'settings' && (await this.readSettings());
    if (this.settingsProblem) throw new SluiceError('pubsub-failed', this.settingsProblem);
    if (!wasRead) await this.options.backfill.confirmExists();
  }

  /** Tells whether the settings could be read. A failure to reach Pub/Sub changes no verdict. */
  private async readSettings(): Promise<boolean> {
    const { client, backfill } = this.options;
    try {
      await connect(client, TIMEOUT_MS);
      const found = await readSubscription(client, backfill.name, TIMEOUT_MS);
      this.settingsProblem = drainProblem(found, this.publisher.name);
      this.proof = 'settings';
      return true;
    } catch (error) {
      const status = statusOf(error);
      if (status === Status.permissionDenied) {
        // From now on a probe decides, but a fault that the settings have shown still stands.
        if (!this.proof) this.settingsProblem = undefined;
        this.proof = 'probe';
      } else if (status === Status.notFound || !this.proof) {
        this.settingsProblem = `Cannot look up ${backfill.name}: ${explain(error, 'roles/pubsub.viewer')}`;
      }
      return false;
    }
  }
}
