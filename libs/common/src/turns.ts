/** Runs a few tasks at once. The others wait, and start in the order in which they came. */
export class Turns {
  private running = 0;
  private readonly queue = new Set<() => void>();

  constructor(private readonly atOnce: number) {}

  get waiting(): number {
    return this.queue.size;
  }

  /** A task whose signal is aborted while it waits never starts, and rejects with the reason. */
  async run<T>(signal: AbortSignal, task: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.running < this.atOnce) this.running++;
    else await this.wait(signal);
    try {
      return await task();
    } finally {
      const [next] = this.queue;
      if (this.queue.delete(next)) next();
      else this.running--;
    }
  }

  private wait(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const start = (): void => {
        signal.removeEventListener('abort', leave);
        resolve();
      };
      const leave = (): void => {
        this.queue.delete(start);
        reject(signal.reason as Error);
      };
      this.queue.add(start);
      signal.addEventListener('abort', leave);
    });
  }
}
