import { type Clock, SharedTask } from '#common';

/** Pub/Sub has a quota for such lookups, so the letters of this long share one. */
const BETWEEN_LOOKUPS_MS = 500;
/** An older answer is not used to decide where a letter goes. */
export const ANSWER_LIFE_MS = 10_000;

/** Whether a subscription keeps what is published to the dead-letter topic. */
export type TopicState =
  | { readonly kept: true }
  | { readonly kept: false; readonly mayNotAsk?: boolean; readonly problem: string };

/** Asks whether a topic has a subscription, without which it discards messages. No run rejects. */
export function watchOf(
  topic: string,
  lookUp: () => Promise<boolean | 'missing' | 'hidden'>,
  clock: Clock,
): SharedTask<TopicState> {
  async function ask(): Promise<TopicState> {
    const answer = await lookUp().catch((error: unknown) => error as Error);
    if (answer === true) return { kept: true };
    if (typeof answer === 'object') return { kept: false, problem: answer.message };
    if (answer === 'hidden') {
      const problem = `The account may not ask whether ${topic} has a subscription; grant it roles/pubsub.viewer on that topic`;
      return { kept: false, mayNotAsk: true, problem };
    }
    const wrong = answer ? 'does not exist' : 'has no subscription, so it keeps nothing';
    return { kept: false, problem: `${topic} ${wrong}; run \`sluice setup\`` };
  }
  return new SharedTask(ask, clock, BETWEEN_LOOKUPS_MS);
}
