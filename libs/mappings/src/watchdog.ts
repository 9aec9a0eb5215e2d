import { LIMITS } from '#readings';

const TICK_MS = 20;

interface Task {
  readonly limitMs: () => number;
  readonly stop: (problem: string, hung: boolean) => void;
  ranMs: number;
  /** The least that the process has held since the task began. */
  leastBytes: number;
  stopped: boolean;
}

/**
 * Stops the threads' tasks that take too long or too much memory. It counts its own ticks, not the
 * clock's time, so a process that is paused or short of CPU does not blame a good message.
 */
export class Watchdog {
  /** In the order of their start. */
  private readonly tasks = new Set<Task>();
  private timer: NodeJS.Timeout | undefined;

  /** Watches a task until the returned function is called, which is after its thread has stopped. */
  add(limitMs: Task['limitMs'], stop: Task['stop']): () => void {
    const task = { limitMs, stop, ranMs: 0, leastBytes: process.memoryUsage.rss(), stopped: false };
    this.tasks.add(task);
    this.timer ??= setInterval(() => this.tick(), TICK_MS);
    return () => {
      this.tasks.delete(task);
      if (this.tasks.size > 0) return;
      clearInterval(this.timer);
      this.timer = undefined;
    };
  }

  private tick(): void {
    const tasks = [...this.tasks];
    // What a stopped thread held is about to be freed, and must not be charged to another.
    if (tasks.some(({ stopped }) => stopped)) return;
    const bytes = process.memoryUsage.rss();
    for (const task of tasks) {
      task.ranMs += TICK_MS;
      task.leastBytes = Math.min(task.leastBytes, bytes);
    }
    const grownBy = (share: number): Task | undefined =>
      tasks.findLast(({ leastBytes }) => bytes - leastBytes > LIMITS.mappingBytes * share);
    // Memory is known only for the whole process. The latest task to see most of the growth is suspected.
    const grown = grownBy(1) && grownBy(0.5);
    const task = grown ?? tasks.find(({ ranMs, limitMs }) => ranMs > limitMs());
    if (!task) return;
    task.stopped = true;
    const problem = grown
      ? `it took over ${LIMITS.mappingBytes / 2 ** 20} MiB of memory`
      : `it did not finish in ${Math.round(task.limitMs() / 1000)} s`;
    task.stop(`${problem}; look for an endless loop or wait, or send smaller messages`, !grown);
  }
}
