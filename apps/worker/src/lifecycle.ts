import { Inject, Injectable } from '@nestjs/common';
import type { Logger } from 'pino';
import type { Clock } from '#common';
import { SettingsError } from '#config';
import { exitCodeOf } from './exit-codes';
import { LiveSettings } from './live-settings';
import { CLOCK, LOG } from './tokens';

/** `leftMs` is how much of the shutdown's time remains. */
type Step = (leftMs: number) => unknown;

/** Owns shutdown: it runs once, takes every step in order even if one fails, and ends in time. */
@Injectable()
export class Lifecycle {
  private readonly aborter = new AbortController();
  private steps: readonly Step[] = [];

  constructor(
    @Inject(LiveSettings) private readonly settings: LiveSettings,
    @Inject(LOG) private readonly log: Logger,
    @Inject(CLOCK) private readonly clock: Clock,
  ) {}

  /** Aborts when the shutdown begins. */
  get stopping(): AbortSignal {
    return this.aborter.signal;
  }

  onShutdown(...steps: Step[]): void {
    this.steps = steps;
  }

  stop(signal: NodeJS.Signals): void {
    if (this.stopping.aborted) return;
    this.log.info({ signal }, 'Stopping');
    void this.shutDown(0);
  }

  fail(error: unknown): void {
    if (this.stopping.aborted) {
      // Waits that the shutdown cuts short end here too.
      if ((error as Error).name !== 'AbortError')
        this.log.warn({ err: error }, 'Error while stopping');
      return;
    }
    if (error instanceof SettingsError) this.log.error(error.message);
    else this.log.error({ err: error }, 'Stopping on a fatal error');
    void this.shutDown(exitCodeOf(error));
  }

  private async shutDown(exitCode: number): Promise<void> {
    this.aborter.abort();
    const timeoutMs = this.settings.current.SHUTDOWN_TIMEOUT_SECONDS * 1000;
    const deadlineMs = this.clock.monotonicMs() + timeoutMs;
    this.clock.after(timeoutMs, () => {
      this.log.warn('Out of time to stop; what was not acked will be delivered again');
      process.exit(exitCode);
    });
    for (const step of this.steps) {
      try {
        await step(deadlineMs - this.clock.monotonicMs());
      } catch (err) {
        this.log.warn({ err }, 'A step of the shutdown failed');
      }
    }
    this.log.info('Stopped');
    process.exit(exitCode);
  }
}
