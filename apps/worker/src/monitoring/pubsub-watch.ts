import { type Clock, sleep } from '#common';
import type { Subscriber } from '#pubsub';

const PROBE_INTERVAL_MS = 5000;
const PROBE_TIMEOUT_MS = 3000;
/** While Pub/Sub is silent it is asked more often, so that its return is noticed soon. */
const SILENT_INTERVAL_MS = 1000;

/** A stream on a dead connection looks like an idle one, so Pub/Sub is probed while nothing comes. */
export class PubSubWatch {
  silent = false;

  constructor(
    private readonly subscriber: Pick<Subscriber, 'answers' | 'messagesReceived' | 'problem'>,
    private readonly clock: Clock,
  ) {}

  /** Ends only by rejecting, when the signal aborts. */
  async watch(signal: AbortSignal): Promise<never> {
    const { subscriber } = this;
    for (;;) {
      const received = subscriber.messagesReceived;
      await sleep(this.clock, this.silent ? SILENT_INTERVAL_MS : PROBE_INTERVAL_MS, signal);
      // A subscriber with a problem of its own is trying already, and may have no credentials.
      const quiet = (): boolean => subscriber.messagesReceived === received && !subscriber.problem;
      this.silent = quiet() && !(await subscriber.answers(PROBE_TIMEOUT_MS)) && quiet();
    }
  }
}
