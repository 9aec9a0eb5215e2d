import { BadRequestException, type OnModuleDestroy } from '@nestjs/common';
import { InputError, Turns, UsageError } from '#common';
import type {
  CallOptions,
  DeadLetterPort,
  Meter,
  MetersQuery,
  openUsage,
  Usage,
  UsageAnswer,
  UsageSettings,
} from '#usage';
import type { SluiceUsage, UsageQuery } from './sluice-usage';

/** Each holds its whole answer in memory, and has a request open at InfluxDB. */
const QUERIES_AT_ONCE = 4;
/** Somebody is waiting, so an outage is reported and not sat out. */
const MOST_FAILURES = 2;

/**
 * The usage service in a process that lasts. It has connections and a read allowance of its own, so
 * no rollup waits behind a query.
 */
export class UsageService implements SluiceUsage, OnModuleDestroy {
  private opened: Promise<ReturnType<typeof openUsage>> | undefined;
  private readonly turns = new Turns(QUERIES_AT_ONCE);
  private readonly calls = new Set<AbortController>();

  constructor(
    private readonly settings: UsageSettings,
    private readonly deadLetters: DeadLetterPort,
  ) {}

  /** How many calls are waiting for their turn. */
  get waiting(): number {
    return this.turns.waiting;
  }

  totals(query: UsageQuery, options?: CallOptions): Promise<UsageAnswer> {
    return this.ask((usage, call) => usage.totals(query, call), options);
  }

  meters(query?: MetersQuery, options?: CallOptions): Promise<string[]> {
    return this.ask((usage, call) => usage.meters(query, call), options);
  }

  meter(id: string, options?: CallOptions): Promise<Meter | undefined> {
    return this.ask((usage, call) => usage.meter(id, call), options);
  }

  /** Runs a task in its turn, until the caller's signal or the shutdown stops it. */
  async ask<T>(
    task: (usage: Usage, call: CallOptions) => Promise<T>,
    { signal }: CallOptions = {},
  ): Promise<T> {
    signal?.throwIfAborted();
    const call = new AbortController();
    const stop = (): void => call.abort(signal?.reason);
    signal?.addEventListener('abort', stop);
    this.calls.add(call);
    try {
      return await this.turns.run(call.signal, async () => {
        const { usage } = await (this.opened ??= this.open());
        call.signal.throwIfAborted();
        return task(usage, { signal: call.signal });
      });
    } catch (cause) {
      const isCallers = cause instanceof UsageError || cause instanceof InputError;
      throw isCallers
        ? new BadRequestException(cause.message, { cause, description: 'Bad Request' })
        : cause;
    } finally {
      signal?.removeEventListener('abort', stop);
      this.calls.delete(call);
    }
  }

  async onModuleDestroy(): Promise<void> {
    for (const call of this.calls) call.abort();
    (await this.opened)?.close();
  }

  /** The library is loaded at the first question, so that a worker that gets none saves its memory. */
  private async open(): Promise<ReturnType<typeof openUsage>> {
    const { openUsage } = await import('#usage');
    return openUsage(this.settings, { deadLetters: this.deadLetters, mostFailures: MOST_FAILURES });
  }
}
