import { randomUUID } from 'node:crypto';
import { type Clock, sleep } from '#common';
import type { Delivery } from '#pipeline';
import type { Publisher } from './publisher';
import type { Subscriber } from './subscriber';

/** Where the workers of a group tell each other of the last probe that a subscription delivered. */
export interface ProbeRecord {
  note(subscription: string, probe: string): Promise<void>;
  noted(subscription: string): Promise<string | undefined>;
}

/** Its value is the full name of the topic that the probe was sent to, a space, and a random id. */
const PROBE_ATTRIBUTE = 'sluice-probe';
const PROBE_BODY = Buffer.from('[]');
/** A subscription that has stood empty for this long is probed again before the next spill. */
const PROOF_LASTS_MS = 30_000;
const WAIT_MS = 10_000;
const LOOK_MS = 100;
/** The group's record is in InfluxDB, so it is read less often than this worker's own state. */
const LOOKS_PER_READ = 5;

/** A probe holds no readings, so whoever receives one acks it. */
export function isProbe({ attributes, data }: Delivery): boolean {
  return attributes[PROBE_ATTRIBUTE] !== undefined && PROBE_BODY.equals(data);
}

/**
 * Proves that the backfill subscription is attached to the spillway, for an account that may not
 * read its settings: a message that is published to the one must come out of the other.
 */
export class SpillwayProbe {
  /** The last probe did not arrive, and nothing has proved the subscription since. */
  isLost = false;
  /** The last probe that this worker or another is known to have received. */
  private received: string | undefined;
  private provenAtMs = -Infinity;
  private hasSeenSpills = false;
  private timesMissing = 0;
  private proving: Promise<void> | undefined;

  constructor(
    private readonly publisher: Publisher,
    private readonly backfill: Subscriber,
    private readonly record: ProbeRecord,
    private readonly clock: Clock,
  ) {}

  /** Call this with each delivery of the backfill subscription. */
  see(delivery: Delivery): void {
    this.forgetIfDeleted();
    this.hasSeenSpills ||= delivery.spilled;
    const probe = isProbe(delivery) ? delivery.attributes[PROBE_ATTRIBUTE] : undefined;
    if (this.isOfSpillway(probe)) {
      this.accept(probe);
      // If this fails, the worker that sent the probe holds its backfill and sends another.
      this.record.note(this.backfill.name, probe).catch(() => undefined);
    }
    this.isLost &&= !this.isProven();
  }

  /** Sends a probe if one is needed, waits for it, and sets `isLost`. Rejects if none can be sent. */
  async prove(): Promise<void> {
    if (!this.isProven()) {
      await (this.proving ??= this.sendAndWait().finally(() => (this.proving = undefined)));
    }
    this.isLost = !this.isProven();
  }

  /**
   * A probe would wait behind the spilled messages that are draining. So while they come, an
   * earlier proof stands, even one that was recorded before this worker started.
   */
  private isProven(): boolean {
    this.forgetIfDeleted();
    const isDraining = this.hasSeenSpills && this.backfill.holdsMessages;
    if (isDraining && this.received !== undefined) return true;
    return this.clock.monotonicMs() - this.provenAtMs < PROOF_LASTS_MS;
  }

  private async sendAndWait(): Promise<void> {
    const { publisher, backfill, record, clock } = this;
    const ours = `${publisher.name} ${randomUUID()}`;
    let first: string | undefined;
    const learn = (noted = ''): void => {
      first ??= noted;
      if (!this.isOfSpillway(noted)) return;
      // Another worker's probe can replace this one in the record, and proves as much.
      if (noted === ours || noted !== first) this.accept(noted);
      else if (this.timesMissing === 0) this.received ??= noted;
    };
    await publisher.publish({ data: PROBE_BODY, attributes: { [PROBE_ATTRIBUTE]: ours } });
    for (let look = 0; look < WAIT_MS / LOOK_MS && !this.isProven(); look++) {
      // The read is not awaited, since spills must go on while InfluxDB hangs.
      if (look % LOOKS_PER_READ === 0) record.noted(backfill.name).then(learn, () => undefined);
      await sleep(clock, LOOK_MS);
    }
  }

  private isOfSpillway(probe: string | undefined): probe is string {
    return probe?.startsWith(`${this.publisher.name} `) ?? false;
  }

  private accept(probe: string): void {
    this.received = probe;
    this.provenAtMs = this.clock.monotonicMs();
  }

  /** A subscription that was deleted may have been made again on another topic. */
  private forgetIfDeleted(): void {
    if (this.timesMissing === this.backfill.timesMissing) return;
    this.timesMissing = this.backfill.timesMissing;
    this.received = undefined;
    this.provenAtMs = -Infinity;
    this.hasSeenSpills = false;
  }
}
