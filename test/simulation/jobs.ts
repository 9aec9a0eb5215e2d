import type { Clock } from '#common';
import { Job, type Jobs } from '#pipeline';
import type { RawMessage } from '#readings';

export const JOB_ATTRIBUTE = 'sluice-job';
export const JOB_IDS = ['first', 'second'];

type Named = Pick<RawMessage, 'attributes'>;

/** The jobs' cancellations, which each worker hears of in its own time. */
export class JobDesk {
  private readonly cancelled = new Set<string>();
  private readonly listeners: ((id: string) => void)[] = [];

  cancel(id: string): void {
    this.cancelled.add(id);
    for (const listener of this.listeners) listener(id);
  }

  isCancelled({ attributes }: Named): boolean {
    return this.cancelled.has(attributes[JOB_ATTRIBUTE] ?? '');
  }

  /** One worker's port. It hears of a cancellation after `delayMs`, by its own clock. */
  portFor(clock: Clock, delayMs: () => number): Jobs {
    const known = new Set(this.cancelled);
    const jobs = new Map<string, Job>();
    const told: (() => void)[] = [];
    this.listeners.push((id) =>
      clock.after(delayMs(), () => {
        known.add(id);
        for (const tell of told) tell();
      }),
    );
    return {
      idOf: ({ attributes }) => attributes[JOB_ATTRIBUTE],
      receive: (id) => jobs.get(id) ?? jobs.set(id, new Job(id)).get(id)!,
      lookup: undefined,
      isCancelled: (id) => known.has(id),
      onCancellation: (listener) => void told.push(listener),
      report: () => Promise.resolve(),
    };
  }
}
