import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { InputError, systemClock, waitAtMost } from '#common';
import type { Mapped, RawMessage } from '#readings';
import { packMessages, unpackResults } from './batch';
import { explain } from './javascript';
import { type MappingFile, timeLimitMs } from './mapping';
import type { Reply, ThreadData } from './thread-main';
import type { Watchdog } from './watchdog';

const LONGEST_LOAD_MS = 30_000;
/** A thread in a blocking call cannot be stopped until that returns, and is left behind. */
const LONGEST_STOP_MS = 1000;
/** A thread that has grown by this much is replaced, which bounds a leak and frees a large heap. */
const MOST_GROWTH_BYTES = 64 * 1024 * 1024;
/**
 * `Watchdog` stops a thread well before this heap is full. V8's own limit would not do: it leaves out
 * buffers, `--max-old-space-size` overrides it, and reaching it can abort the whole process.
 */
const HEAP = { maxOldGenerationSizeMb: 1024, maxYoungGenerationSizeMb: 12 };

/** A thread ended, or had to be stopped, while it had the message at `index` in hand. */
export interface ThreadFailure {
  readonly index: number;
  readonly problem: string;
  readonly hung: boolean;
}

/** One thread with a mapping loaded. It takes one batch at a time, and is not used after a failure. */
export class MappingThread {
  private readonly worker: Worker;
  private readonly progress = new Int32Array(new SharedArrayBuffer(8));
  /** It aborts with the first reason for which the thread is stopped. */
  private readonly ending = new AbortController();
  private stopped: Promise<void> | undefined;

  constructor(
    private readonly file: MappingFile,
    fieldNames: readonly string[],
    private readonly watchdog: Watchdog,
  ) {
    const workerData: ThreadData = { file, fieldNames, progress: this.progress };
    this.worker = new Worker(join(__dirname, 'thread-main.js'), {
      workerData,
      resourceLimits: HEAP,
    });
    // A mapping's timer may end the thread between batches too.
    const ended = (error: unknown): void =>
      void this.stop(
        `its thread ended (${explain(error)}); to refuse a message, throw from the mapping itself`,
      );
    this.worker.on('error', ended);
    this.worker.on('exit', (code) => ended(new Error(`it exited with code: ${code}`)));
    // An idle thread keeps no process running. During a task, the watchdog's timer does.
    this.worker.unref();
  }

  /** This must be called at once. It rejects with an `InputError` if the mapping is broken. */
  async loaded(): Promise<this> {
    const reply = await this.reply<string | undefined>(() => LONGEST_LOAD_MS);
    if (reply === undefined) return this;
    await this.stop();
    if (typeof reply === 'string') throw new InputError(reply);
    throw new InputError(`The mapping ${this.file.path} does not load: ${reply.problem}`);
  }

  get isUsable(): boolean {
    return this.stopped === undefined;
  }

  async map(messages: readonly RawMessage[]): Promise<Mapped[] | ThreadFailure> {
    const task = packMessages(messages);
    this.progress.fill(0);
    this.worker.postMessage(task, [task.bodies]);
    const reply = await this.reply<Reply>(() => timeLimitMs(Atomics.load(this.progress, 1)));
    if ('problem' in reply) return reply;
    // The memory is given back before the results are decoded, which may take as much again.
    if (reply.grownBytes > MOST_GROWTH_BYTES) await this.stop();
    return unpackResults(reply);
  }

  stop(problem = 'its thread was stopped', hung = false): Promise<void> {
    this.ending.abort({ problem, hung });
    return (this.stopped ??= waitAtMost(systemClock, LONGEST_STOP_MS, this.worker.terminate()));
  }

  private async reply<Result>(limitMs: () => number): Promise<Result | ThreadFailure> {
    const { signal } = this.ending;
    const unwatch = this.watchdog.add(limitMs, (problem, hung) => void this.stop(problem, hung));
    try {
      return (await once(this.worker, 'message', { signal }))[0] as Result;
    } catch {
      const index = Atomics.load(this.progress, 0);
      await this.stopped;
      return { ...(signal.reason as ThreadFailure), index };
    } finally {
      unwatch();
    }
  }
}
