import type { HeldMessage } from './held-message';

/**
 * The messages whose readings the shards are writing and rolling up. They share one wait, because
 * tens of thousands of suspended calls would keep the garbage collector busy.
 */
export class BeingWritten {
  private done: HeldMessage[] = [];
  private resume: (() => void) | undefined;

  /** A message is looked at now, and again whenever it is woken. */
  readonly add = (message: HeldMessage): void => {
    if (message.pointsLeft > 0 && !message.spilled) {
      message.onWake(this.add);
      return;
    }
    this.done.push(message);
    this.resume?.();
    this.resume = undefined;
  };

  /** Waits until some messages are wholly stored or spilled, and hands each over once. */
  async takeDone(): Promise<HeldMessage[]> {
    if (this.done.length === 0) await new Promise<void>((resolve) => (this.resume = resolve));
    return this.done.splice(0);
  }
}
