// InfluxDB 2.x can confirm a write and then lose it, if a DELETE that empties its measurement runs
// at the same moment, or hide it, if the DELETE empties its series. The index that 2.x has is an
// option on 1.x. So whoever deletes asks the workers to hold their writes meanwhile.
import { randomBytes } from 'node:crypto';
import { type Clock, sleep } from '#common';
import { StoreError, type WriteVerdict } from '#storage';
import { flavourOf } from './http/identity';
import { measurementIn } from './read/influxql';
import { escapeMeasurement } from './write/lines';
import type { InfluxNode } from './node';
import { recordsOf } from './http/results';
import { prefixOf } from './read/schema';

/** A worker may start writes for this long after it has seen that there is no pause. */
const TRUSTED_MS = 3000;
/** A busy worker looks again this soon, beside its writes, so that a distant server delays none. */
const LOOK_AHEAD_MS = 1000;
/** The writes that a worker had started by then are given this long to end, or are made again. */
const OPEN_WRITES_MS = 1000;
const POLL_MS = 250;
/** A pause that is not renewed ends by itself, so a command that is killed stops no worker for long. */
const LAPSE_SECONDS = 20;
const RENEWAL_MS = 5000;

const measurementOf = (node: InfluxNode): string => `${prefixOf(node)}_pauses`;

/** Runs `work` once the workers have stopped writing to a node, and then lets them go on. */
export async function withWritesPaused(
  node: InfluxNode,
  clock: Clock,
  work: () => Promise<void>,
): Promise<void> {
  const series = `${escapeMeasurement(measurementOf(node))},writer=${randomBytes(8).toString('hex')}`;
  const say = async (paused: boolean): Promise<void> => {
    const reply = await node.client.write(node.targetOf(0), `${series} paused=${paused}`, 'ns');
    if (reply.status !== 204) throw node.client.errorOf(reply, node.targetOf(0));
  };
  const done = new AbortController();
  const renew = async (): Promise<never> => {
    for (;;) {
      await sleep(clock, RENEWAL_MS, done.signal);
      // A renewal that fails is made up for by the next.
      await say(true).catch(() => undefined);
    }
  };
  await say(true);
  const renewals = renew().catch(() => undefined);
  try {
    await sleep(clock, TRUSTED_MS + OPEN_WRITES_MS);
    await work();
  } finally {
    done.abort();
    await renewals;
    await say(false).catch(() => undefined);
  }
}

/** A look that timed out slows the rate, but unlike a write it leaves nothing that may still land. */
function verdictOf(error: unknown): WriteVerdict {
  if (!(error instanceof StoreError)) {
    return { kind: 'unavailable', detail: (error as Error).message };
  }
  const { failure } = error;
  return failure.kind === 'timed-out' ? { ...failure, kind: 'overloaded' } : failure;
}

/** A worker's side of a pause. It asks the server only when there is something to write. */
export class PauseWatch {
  /** When the last look that found no pause was begun. */
  private askedAtMs = -Infinity;
  private waiting: Promise<void> | undefined;
  private paused = false;
  private hasBeenAnswered = false;

  constructor(
    private readonly node: InfluxNode,
    private readonly clock: Clock,
  ) {}

  /** Makes a write between pauses. One that was slow enough to meet a delete counts as failed. */
  async betweenPauses(write: () => Promise<WriteVerdict>): Promise<WriteVerdict> {
    try {
      await this.whenWritable();
    } catch (error) {
      return verdictOf(error);
    }
    const { askedAtMs } = this;
    const verdict = await write();
    const sinceMs = this.clock.monotonicMs() - askedAtMs;
    if (verdict.kind !== 'stored' || sinceMs < TRUSTED_MS + OPEN_WRITES_MS) return verdict;
    // The server counts back from when the query arrives, so the span allows for its way there.
    const seconds = Math.ceil(sinceMs / 1000) + LAPSE_SECONDS;
    const pauses = await this.pausesWithin(seconds).catch((error: unknown) =>
      this.cannotLook(error) ? [] : undefined,
    );
    if (pauses?.length === 0) return verdict;
    return { kind: 'unavailable', detail: 'A slow write may have met a delete, so it is repeated' };
  }

  /** Resolves when a write may start. It rejects with a `StoreError` if that cannot be told for now. */
  async whenWritable(): Promise<void> {
    const ageMs = this.clock.monotonicMs() - this.askedAtMs;
    if (ageMs < LOOK_AHEAD_MS) return;
    this.waiting ??= this.waitOut().finally(() => (this.waiting = undefined));
    // A look that fails while no write waits for it is made again by the next write.
    if (ageMs < TRUSTED_MS && !this.paused) this.waiting.catch(() => undefined);
    else await this.waiting;
  }

  private async waitOut(): Promise<void> {
    for (;;) {
      const askedAtMs = this.clock.monotonicMs();
      this.paused = await this.isPaused().catch((error: unknown) => {
        if (this.cannotLook(error) && !this.paused) return false;
        throw error;
      });
      if (!this.paused) {
        this.askedAtMs = askedAtMs;
        return;
      }
      await sleep(this.clock, POLL_MS);
    }
  }

  /**
   * A worker without rollups needs neither the right to read nor a server that answers queries. But
   * where looks have been answered, a passing failure may hide a pause.
   */
  private cannotLook(error: unknown): boolean {
    if (!(error instanceof StoreError)) return false;
    return error.failure.kind === 'misconfigured' || !this.hasBeenAnswered;
  }

  private async isPaused(): Promise<boolean> {
    return (await this.pausesWithin(LAPSE_SECONDS)).includes(true);
  }

  /** For each pause that was begun, renewed or ended in the last seconds, whether it is still on. */
  private async pausesWithin(seconds: number): Promise<boolean[]> {
    const { client } = this.node;
    if (!(await canDelete(this.node))) return [];
    const target = this.node.targetOf(0);
    const [result] = await client.query(target, [
      `SELECT last("paused") FROM ${measurementIn(target, measurementOf(this.node))} WHERE time > now() - ${seconds}s GROUP BY "writer"`,
    ]);
    this.hasBeenAnswered = true;
    return recordsOf(result).map(({ last }) => last === true);
  }
}

export async function canDelete({ client }: InfluxNode): Promise<boolean> {
  return !['3', 'cloud'].includes(await flavourOf(client));
}
