import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { InputError, systemClock, waitAtMost } from '#common';
import type { Mapped, RawMessage } from '#readings';
import { packMessages, unpackResults } from './batch';
import { explain } from './javascript';
import { type MappingFile, timeLimitMs } from './mapping';
import type { LoadTask, Reply } from './thread-main';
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
  private readonly worker = new Worker(join(__dirname, 'thread-main.js'), { resourceLimits: HEAP });
  private readonly progress = new Int32Array(new SharedArrayBuffer(8));
  private pending:
    { resolve: (reply: unknown) => void; reject: (error: unknown) => void } | undefined;
  private stopped: Promise<void> | undefined;

  private constructor(private readonly watchdog: Watchdog) {
    // A mapping's timer may end the thread between batches too.
    const ended = (error: unknown): void => {
      this.pending?.reject(error);
      void this.stop();
    };
    this.worker.on('message', (reply) => this.pending?.resolve(reply));
    this.worker.on('error', ended);
    this.worker.on('exit', (code) => ended(new Error(`it exited with code: ${code}`)));
    // An idle thread keeps no process running. During a task, the watchdog's timer does.
    this.worker.unref();
  }

  /** Rejects with an `InputError` if the mapping is broken. */
  static async start(
    file: MappingFile,
    fieldNames: readonly string[],
    watchdog: Watchdog,
  ): Promise<MappingThread> {
    const thread = new MappingThread(watchdog);
    const task: LoadTask = { file, fieldNames, progress: thread.progress };
    thread.worker.postMessage(task);
    const reply = await thread.reply<string | undefined>(() => LONGEST_LOAD_MS);
    if (reply === undefined) return thread;
    await thread.stop();
    throw new InputError(
      typeof reply === 'string'
        ? reply
        : `The mapping ${file.path} does not load: ${reply.problem}`,
    );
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

  stop(): Promise<void> {
    this.pending?.reject(new Error('it was stopped'));
    return (this.stopped ??= waitAtMost(systemClock, LONGEST_STOP_MS, this.worker.terminate()));
  }

  private async reply<Result>(limitMs: () => number): Promise<Result | ThreadFailure> {
    let verdict: Omit<ThreadFailure, 'index'> | undefined;
    const unwatch = this.watchdog.add(limitMs, (problem, hung) => {
      verdict = { problem, hung };
      void this.stop();
    });
    try {
      const reply = new Promise<unknown>((resolve, reject) => (this.pending = { resolve, reject }));
      return (await reply) as Result;
    } catch (error) {
      const index = Atomics.load(this.progress, 0);
      await this.stop();
      const ended = `its thread ended (${explain(error)}); to refuse a message, throw from the mapping itself`;
      return { index, ...(verdict ?? { problem: ended, hung: false }) };
    } finally {
      this.pending = undefined;
      unwatch();
    }
  }
}
