import type { protos } from '@google-cloud/pubsub';
import { type Clock, sleep, SluiceError } from '#common';
import type { Delivery, Spillway } from '#pipeline';
import { type Client, connect } from './client';
import { Added, wrap } from './envelope';
import { explain, Status, statusOf } from './errors';
import { Publisher } from './publisher';
import type { Subscriber } from './subscriber';

export interface SpillwayOptions {
  readonly client: Client;
  readonly topic: string;
  /** Receives from the subscription that must keep the copies. */
  readonly backfill: Subscriber;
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
 * the backfill subscription is known to be there both before it is published and afterwards.
 */
export class TopicSpillway implements Spillway {
  private readonly publisher: Publisher;
  /** What the backfill subscription's settings showed to be wrong, when they were last read. */
  private settingsProblem: string | undefined;
  private hasAnswer = false;
  private mayReadSettings = true;
  private lastConfirmation: Promise<unknown> = Promise.resolve();
  private nextConfirmation: Promise<void> | undefined;

  constructor(private readonly options: SpillwayOptions) {
    this.publisher = new Publisher(options.client, options.topic);
    this.settingsProblem = `${options.backfill.name} has not been looked up yet`;
  }

  get problem(): string | undefined {
    const cause = this.settingsProblem ?? this.options.backfill.problem;
    return (
      cause &&
      `Nothing is spilled to ${this.publisher.name} until a subscription is known to keep it. ${cause}`
    );
  }

  /** Keeps `problem` up to date until the signal aborts. Nothing is spilled before this is called. */
  async watch(signal: AbortSignal): Promise<void> {
    for (let look = 0; !signal.aborted; look++) {
      const isDue = this.settingsProblem !== undefined || look % LOOKS_WHILE_WELL === 0;
      if (isDue) await this.readSettings();
      await sleep(this.options.clock, LOOK_MS, signal).catch(() => undefined);
    }
  }

  async spill({ data, attributes, publishTimeMs }: Delivery): Promise<void> {
    const { backfill } = this.options;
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
      const api = await connect(client, TIMEOUT_MS);
      const request = { subscription: backfill.name };
      const [found] = await api.getSubscription(request, { timeout: TIMEOUT_MS, retry: null });
      this.settingsProblem = this.problemWith(found);
      this.hasAnswer = this.mayReadSettings = true;
      return true;
    } catch (error) {
      const status = statusOf(error);
      if (status === Status.permissionDenied) {
        // An account that may only receive has the subscriber's word to go by. But a fault that was
        // seen before the right was lost still stands.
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
