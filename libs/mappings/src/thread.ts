import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { Piscina } from 'piscina';
import { InputError } from '#common';
import type { Mapped, RawMessage } from '#readings';
import { packMessages, unpackResults } from './batch';
import { explain } from './javascript';
import { type MappingFile, timeLimitMs } from './mapping';
import type { LoadTask, Reply } from './thread-main';
import type { Watch } from './watch';

const LONGEST_LOAD_MS = 30_000;
/** A thread in a blocking call cannot be stopped until that returns, and is left behind. */
const LONGEST_STOP_MS = 1000;
/** A thread that has grown by this much is replaced, which bounds a leak and frees a large heap. */
const MOST_GROWTH_BYTES = 64 * 1024 * 1024;
/**
 * `Watch` stops a thread well before this heap is full. V8's own limit would not do: it leaves out
 * buffers, `--max-old-space-size` overrides it, and reaching it can abort the whole process.
 */
const HEAP = { maxOldGenerationSizeMb: 1024, maxYoungGenerationSizeMb: 12 };

/** A thread ended, or had to be stopped, while it had the message at `index` in hand. */
export interface Mishap {
  readonly index: number;
  readonly problem: string;
  readonly hung: boolean;
}

/** One thread with a mapping loaded. It takes one batch at a time, and is not used after a mishap. */
export class MappingThread {
  private readonly progress = new Int32Array(new SharedArrayBuffer(8));
  private stopped: Promise<unknown> | undefined;

  private constructor(
    private readonly piscina: Piscina,
    private readonly watch: Watch,
  ) {
    // A mapping's timer may end the thread between batches. Piscina's replacement has no mapping.
    piscina.on('error', () => void this.stop());
    piscina.on('workerDestroy', () => queueMicrotask(() => void this.stop()));
  }

  /** Rejects with an `InputError` if the mapping is broken. */
  static async start(
    file: MappingFile,
    fieldNames: readonly string[],
    watch: Watch,
  ): Promise<MappingThread> {
    // Loaded here, so that it costs nothing to those who have no mapping.
    const { Piscina } = await import('piscina');
    const piscina = new Piscina({
      filename: join(__dirname, 'thread-main.js'),
      name: 'map',
      minThreads: 1,
      maxThreads: 1,
      // Otherwise a waiting thread is frozen, and so are its mapping's timers and its console.
      atomics: 'disabled',
      recordTiming: false,
      resourceLimits: HEAP,
    });
    const thread = new MappingThread(piscina, watch);
    const task: LoadTask = { file, fieldNames, progress: thread.progress };
    const reply = await thread.run<string | undefined>(
      piscina.run(task, { name: 'load' }),
      () => LONGEST_LOAD_MS,
    );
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

  async map(messages: readonly RawMessage[]): Promise<Mapped[] | Mishap> {
    const task = packMessages(messages);
    this.progress.fill(0);
    const reply = await this.run<Reply>(
      this.piscina.run(task, { transferList: [task.bodies] }),
      () => timeLimitMs(Atomics.load(this.progress, 1)),
    );
    if ('problem' in reply) return reply;
    // The memory is given back before the results are decoded, which may take as much again.
    if (reply.grownBytes > MOST_GROWTH_BYTES) await this.stop();
    return unpackResults(reply);
  }

  async stop(): Promise<void> {
    await (this.stopped ??= Promise.race([
      this.piscina.destroy().catch(() => undefined),
      delay(LONGEST_STOP_MS, undefined, { ref: false }),
    ]));
  }

  private async run<Result>(
    task: Promise<unknown>,
    limitMs: () => number,
  ): Promise<Result | Mishap> {
    let verdict: Omit<Mishap, 'index'> | undefined;
    const unwatch = this.watch.add(limitMs, (problem, hung) => {
      verdict = { problem, hung };
      void this.stop();
    });
    try {
      return (await task) as Result;
    } catch (error) {
      const index = Atomics.load(this.progress, 0);
      await this.stop();
      const ended = `its thread ended (${explain(error)}); to refuse a message, throw from the mapping itself`;
      return { index, ...(verdict ?? { problem: ended, hung: false }) };
    } finally {
      unwatch();
    }
  }
}
