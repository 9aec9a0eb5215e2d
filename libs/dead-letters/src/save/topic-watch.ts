import { type Clock, sleep } from '#common';

/** Pub/Sub has a quota for such lookups, so the letters of this long share one. */
const LOOKUP_SPACING_MS = 500;
/** An older answer is not used to decide where a letter goes. */
const ANSWER_LIFE_MS = 10_000;

/** Whether a subscription keeps what is published to the dead-letter topic. */
export type TopicState =
  | { readonly kept: true }
  | { readonly kept: false; readonly mayNotAsk?: boolean; readonly problem: string };

/** Gives `hidden` if the account may not ask, and `missing` if there is no such topic. */
export type SubscriptionLookup = () => Promise<boolean | 'missing' | 'hidden'>;

/** Knows whether a topic has a subscription. Without one it accepts messages and discards them. */
export class TopicWatch {
  private latest: { readonly state: Promise<TopicState>; readonly askedAtMs: number } | undefined;
  private next: Promise<TopicState> | undefined;

  constructor(
    private readonly topic: string,
    private readonly lookUp: SubscriptionLookup,
    private readonly clock: Clock,
  ) {}

  /** The answer of a lookup in the last few seconds. Never rejects. */
  recent(): Promise<TopicState> {
    return this.latest && this.ageMs < ANSWER_LIFE_MS ? this.latest.state : this.ask();
  }

  /** The answer of a lookup that begins after this call. Never rejects. */
  fresh(): Promise<TopicState> {
    return (this.next ??= sleep(this.clock, Math.max(0, LOOKUP_SPACING_MS - this.ageMs)).then(
      () => {
        this.next = undefined;
        return this.ask();
      },
    ));
  }

  private get ageMs(): number {
    return this.clock.monotonicMs() - (this.latest?.askedAtMs ?? -Infinity);
  }

  private ask(): Promise<TopicState> {
    const state = this.lookUp().then(
      (answer) => this.stateOf(answer),
      (error: unknown): TopicState => ({ kept: false, problem: (error as Error).message }),
    );
    this.latest = { state, askedAtMs: this.clock.monotonicMs() };
    return state;
  }

  private stateOf(answer: Awaited<ReturnType<SubscriptionLookup>>): TopicState {
    if (answer === true) return { kept: true };
    if (answer === 'hidden') {
      const problem = `The account may not ask whether ${this.topic} has a subscription; grant it roles/pubsub.viewer on that topic`;
      return { kept: false, mayNotAsk: true, problem };
    }
    const wrong = answer ? 'does not exist' : 'has no subscription, so it keeps nothing';
    return { kept: false, problem: `${this.topic} ${wrong}; run \`sluice setup\`` };
  }
}
