import { setTimeout as delay } from 'node:timers/promises';
import type { Fault, Mapped, Mapper, MappingLane, RawMessage } from '#readings';
import { mappingFailed, type MappingFile, readMappingFile } from './mapping';
import { MappingThread } from './thread';
import { Watchdog } from './watchdog';

const LANES = ['live', 'backfill'] as const;
const RESTART_PAUSE_MS = 2000;

type Threads = Partial<Record<MappingLane, MappingThread>>;

export interface PoolOptions {
  readonly fieldNames: readonly string[];
  /**
   * Is told when a thread cannot be replaced, as when a file that the mapping imports has since been
   * broken. Messages then wait for a further try. Without it, `map` rejects.
   */
  readonly onRestartFailed?: (error: unknown) => void;
}

/** Runs a mapping file on a thread for each lane, so that backfill never has the live one. */
export class MappingPool implements Mapper {
  private readonly watchdog = new Watchdog();
  private readonly threads: Threads = {};
  private readonly turns: Record<MappingLane, Promise<unknown>> = {
    live: Promise.resolve(),
    backfill: Promise.resolve(),
  };
  /** The messages that a thread had in hand when it failed, with their faults once they are blamed. */
  private readonly suspects = new WeakMap<RawMessage, Fault | undefined>();
  private file: MappingFile | undefined;
  private closed = false;

  constructor(private readonly options: PoolOptions) {}

  /**
   * Loads a file in new threads, and then lets them take over. If it is broken, this rejects with an
   * `InputError` and changes nothing. The thread of a lane that is not named starts when needed.
   * With no file, the old threads end and none starts.
   */
  async load(path: string | undefined, lanes: readonly MappingLane[] = LANES): Promise<void> {
    const file = path === undefined ? undefined : readMappingFile(path);
    const started: Threads = {};
    try {
      if (file) for (const lane of lanes) started[lane] = await this.start(file);
    } catch (error) {
      await stopAll(started);
      throw error;
    }
    if (this.closed) return stopAll(started);
    this.file = file;
    for (const lane of LANES) {
      const old = this.threads[lane];
      this.threads[lane] = started[lane];
      void this.turns[lane].then(() => old?.stop());
    }
  }

  map(messages: readonly RawMessage[], lane: MappingLane): Promise<Mapped[]> {
    const results = this.turns[lane].then(() => this.mapInTurn(messages, lane));
    this.turns[lane] = results.then(ignore, ignore);
    return results;
  }

  /** Stops the threads. Messages that they had in hand get no result, and so no blame. */
  async close(): Promise<void> {
    this.closed = true;
    this.file = undefined;
    await stopAll(this.threads);
  }

  private async mapInTurn(messages: readonly RawMessage[], lane: MappingLane): Promise<Mapped[]> {
    while (this.file) {
      const fault = this.suspects.get(messages[0]);
      if (fault) return [fault];
      // The messages whose results were lost with a thread go first. The suspect is then tried alone,
      // since an earlier message's leak or timer may have been what ended the thread.
      const suspect = messages.findIndex((message) => this.suspects.has(message));
      const batch = suspect < 0 ? messages : messages.slice(0, Math.max(1, suspect));
      const thread = this.threads[lane];
      if (!thread?.isUsable) {
        await this.replace(lane, this.file);
        continue;
      }
      const outcome = await thread.map(batch);
      if (Array.isArray(outcome)) return outcome;
      const message = batch[outcome.index];
      const { reason, message: detail } = mappingFailed(outcome.problem);
      const blamed = outcome.hung || this.suspects.has(message);
      this.suspects.set(message, blamed ? { reason, detail } : undefined);
    }
    return [];
  }

  private async replace(lane: MappingLane, file: MappingFile): Promise<void> {
    try {
      const thread = await this.start(file);
      // A reload or a shutdown may have come meanwhile.
      if (this.file === file) this.threads[lane] = thread;
      else await thread.stop();
    } catch (error) {
      if (!this.options.onRestartFailed) throw error;
      this.options.onRestartFailed(error);
      await delay(RESTART_PAUSE_MS, undefined, { ref: false });
    }
  }

  private start(file: MappingFile): Promise<MappingThread> {
    return new MappingThread(file, this.options.fieldNames, this.watchdog).loaded();
  }
}

async function stopAll({ live, backfill }: Threads): Promise<void> {
  await Promise.all([live?.stop(), backfill?.stop()]);
}

const ignore = (): undefined => undefined;

/** For a command: a pool with one thread, which keeps no process running. Without a file, none. */
export async function openMapping(
  path: string | undefined,
  fields: readonly { readonly name: string }[],
): Promise<Mapper | undefined> {
  if (path === undefined) return undefined;
  const pool = new MappingPool({ fieldNames: fields.map(({ name }) => name) });
  await pool.load(path, ['live']);
  return pool;
}
