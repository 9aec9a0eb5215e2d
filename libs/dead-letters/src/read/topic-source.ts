import type { protos } from '@google-cloud/pubsub';
import { sleep, SluiceError, systemClock } from '#common';
import { Admin, type Client, explained, fullName, Status, statusOf } from '#pubsub';
import { type DeadLetter, fromMessage } from '../model/letter';
import { BATCH_LETTERS, type DeadLetterSource, type Settle, type Visit } from '../model/source';

const ROLE = 'roles/pubsub.subscriber';
const LEASE_SECONDS = 60;
const REQUEST_TIMEOUT_MS = 20_000;
/** A request may be 512 KiB, and an ack id takes about 200 bytes. */
const IDS_PER_REQUEST = 2000;
/** The service holds an empty pull open, so silence for this long means that nothing waits. */
const PULL_TIMEOUT_MS = 4000;
/**
 * A pull may return nothing although messages wait. So a subscription is taken to be empty only
 * after this many empty pulls in a row, or after so long that two were held open in vain.
 */
const EMPTY_PULLS = 5;
const QUIET_MS = 1.9 * PULL_TIMEOUT_MS;
/** Another process may be looking at the only letter. The pauses give it time to put that back. */
const BETWEEN_EMPTY_PULLS_MS = 100;

/** The subscriptions whose deliveries have shown a dead-letter policy, which the account may not read. */
const countingDeliveries = new Set<string>();

interface Pulled {
  readonly id: string;
  readonly ackId: string;
  readonly arrivedMs: number;
  readonly letter: DeadLetter;
}

function pulledOf({ ackId, message }: protos.google.pubsub.v1.IReceivedMessage): Pulled {
  const id = message?.messageId ?? '';
  const { seconds, nanos } = message?.publishTime ?? {};
  const arrivedMs = Number(seconds) * 1000 + Math.floor((nanos ?? 0) / 1e6);
  const data = Buffer.from(message?.data ?? '');
  const attributes = message?.attributes ?? {};
  const letter = fromMessage({ id, data, attributes, publishTimeMs: arrivedMs });
  return { id, ackId: ackId ?? '', arrivedMs, letter };
}

const ackIdsOf = (pulled: readonly Pulled[]): string[] => pulled.map(({ ackId }) => ackId);

/** Repeats a pull until it brings something, or the subscription can be taken to be empty. */
async function untilSome(pull: () => Promise<Pulled[]>): Promise<Pulled[]> {
  const endMs = performance.now() + QUIET_MS;
  for (let pulls = 0; pulls < EMPTY_PULLS && (pulls < 2 || performance.now() < endMs); pulls++) {
    if (pulls > 0) await sleep(systemClock, BETWEEN_EMPTY_PULLS_MS);
    const found = await pull();
    if (found.length > 0) return found;
  }
  return [];
}

/**
 * The dead letters in a subscription. Pub/Sub cannot be browsed, so a pass leases each letter, to
 * keep it from coming again, and gives back at the end all that it did not ack.
 */
export class TopicSource implements DeadLetterSource {
  readonly name: string;
  warnings: string[] = [];

  constructor(
    private readonly client: Client,
    subscription: string,
  ) {
    this.name = fullName(client, 'subscriptions', subscription);
  }

  /**
   * Pulls one letter and gives it back. Workers do that every minute, so it rejects instead where
   * a policy would move the letter away after a few looks, or hide it after each.
   */
  async hasLetters(): Promise<boolean> {
    const found = await (await Admin.connect(this.client)).subscription(this.name);
    const hasPolicy =
      typeof found === 'string'
        ? found === 'hidden' && countingDeliveries.has(this.name)
        : found.deadLetterPolicy?.deadLetterTopic || found.retryPolicy;
    if (hasPolicy) {
      throw new SluiceError(
        'bad-settings',
        `${this.name} has a dead-letter or retry policy, so a look could move or hide a letter. Run: gcloud pubsub subscriptions update ${this.name} --clear-dead-letter-policy --clear-retry-policy`,
      );
    }
    const pulled = await untilSome(() => this.pull(1));
    await this.lease(ackIdsOf(pulled), 0);
    return pulled.length > 0;
  }

  read(visit: Visit): Promise<void> {
    return this.removeSettled(async (letters) => {
      await visit(letters);
      return [];
    });
  }

  async removeSettled(settle: Settle): Promise<void> {
    await Admin.connect(this.client);
    this.warnings = [];
    const startMs = Date.now();
    const seen = new Set<string>();
    /** Ack ids by message id. */
    const held = new Map<string, string>();
    // A failure does no harm: the letter comes again when its lease lapses, and `seen` skips it.
    const leaseHeld = (seconds: number): Promise<void> =>
      this.lease([...held.values()], seconds).catch(() => undefined);
    const extending = setInterval(() => void leaseHeld(LEASE_SECONDS), (LEASE_SECONDS * 1000) / 3);
    const pullFresh = async (): Promise<Pulled[]> => {
      const pulled = await this.pull(BATCH_LETTERS);
      const unseen = pulled.filter(({ id }) => !seen.has(id));
      for (const { id, ackId } of pulled) {
        seen.add(id);
        held.set(id, ackId);
      }
      await this.lease(ackIdsOf(pulled), LEASE_SECONDS);
      // A retried message may be refused again at once, and must not be retried in a circle.
      const fresh = unseen.filter(({ arrivedMs }) => arrivedMs <= startMs);
      if (fresh.length < unseen.length) {
        this.warnings = [
          `${this.name} has letters that came after this command began, by this machine's clock, and they were left out; check the clock, and run it again`,
        ];
      }
      return fresh;
    };
    try {
      for (let fresh; (fresh = await untilSome(pullFresh)).length > 0;) {
        const settled = new Set(await settle(fresh.map(({ letter }) => letter)));
        const done = fresh.filter(({ letter }) => settled.has(letter));
        if (done.length > 0) await this.ack(ackIdsOf(done));
        for (const { id } of done) held.delete(id);
      }
    } finally {
      clearInterval(extending);
      await leaseHeld(0);
    }
  }

  private async pull(maxMessages: number): Promise<Pulled[]> {
    const api = await this.client.subscriberApi();
    // The service may answer an immediate pull with nothing while messages wait.
    const returnImmediately = this.client.isEmulator;
    const timeout = returnImmediately ? REQUEST_TIMEOUT_MS : PULL_TIMEOUT_MS;
    const pulling = api
      .pull({ subscription: this.name, maxMessages, returnImmediately }, { timeout, retry: null })
      .then(
        ([{ receivedMessages }]) => receivedMessages ?? [],
        (error: unknown) => {
          if (!returnImmediately && statusOf(error) === Status.deadlineExceeded) return [];
          throw error;
        },
      );
    const received = await explained(`read ${this.name}`, ROLE, pulling);
    // Pub/Sub numbers the deliveries only where there is a dead-letter policy.
    if (received.at(0)?.deliveryAttempt) countingDeliveries.add(this.name);
    return received.map(pulledOf);
  }

  private async ack(ackIds: string[]): Promise<void> {
    const api = await this.client.subscriberApi();
    const call = api.acknowledge(
      { subscription: this.name, ackIds },
      { timeout: REQUEST_TIMEOUT_MS },
    );
    await explained(`ack in ${this.name}`, ROLE, call);
  }

  private async lease(ids: readonly string[], seconds: number): Promise<void> {
    const api = await this.client.subscriberApi();
    for (let at = 0; at < ids.length; at += IDS_PER_REQUEST) {
      const ackIds = ids.slice(at, at + IDS_PER_REQUEST);
      const request = { subscription: this.name, ackIds, ackDeadlineSeconds: seconds };
      const call = api.modifyAckDeadline(request, { timeout: REQUEST_TIMEOUT_MS });
      await explained(`read ${this.name}`, ROLE, call);
    }
  }
}
