import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import type { Log } from '#common';
import { SettingsError } from '#config';
import type { SluiceOptions } from './options';
import { LOG, OPTIONS } from './tokens';

/** Tells the providers when the shutdown has begun, and takes the errors that must end the worker. */
@Injectable()
export class Lifecycle implements OnModuleDestroy {
  /** Why the worker has stopped, if an error made it. */
  fatalProblem: string | undefined;
  private readonly aborter = new AbortController();

  constructor(
    @Inject(LOG) private readonly log: Log,
    @Inject(OPTIONS) private readonly options: SluiceOptions,
  ) {}

  /** Aborts when the shutdown begins. */
  get stopping(): AbortSignal {
    return this.aborter.signal;
  }

  /** Nest calls this hook first, before any provider drains or closes. */
  onModuleDestroy(): void {
    this.aborter.abort();
  }

  fail(error: unknown): void {
    if (this.stopping.aborted) {
      // A wait that the shutdown cuts short rejects too, and that is not worth a warning.
      const cutShort = (error as Error).name === 'AbortError';
      if (!cutShort) this.log.warn({ err: error }, 'Error while stopping');
      return;
    }
    if (error instanceof SettingsError) this.log.error({}, error.message);
    else this.log.error({ err: error }, 'Stopping on a fatal error');
    this.fatalProblem = error instanceof Error ? error.message : String(error);
    this.aborter.abort();
    this.options.onFatal?.(error);
  }
}
