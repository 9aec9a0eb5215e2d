import type { ShardReader } from '#usage';
import { counted } from '#common';
import { InfluxJobStore, JobBoard } from '#jobs';
import { quote } from '#readings';

/**
 * Warns of jobs that may have replaced only some of the readings, and tells whether any is
 * unfinished. A job does not record its devices or its range, so no row can carry the warning.
 */
export async function warnOfJobs(
  readers: readonly ShardReader[],
  warn: (warning: string) => void,
): Promise<boolean> {
  const stores = readers.map(({ store }) => new InfluxJobStore(store));
  const jobs = await new JobBoard(stores, warn).list().catch((error: unknown) => {
    warn(`Jobs could not be read, so one may be unfinished: ${(error as Error).message}`);
    return [];
  });
  const mix = 'so totals in its range may mix old and new readings';
  let anyUnfinished = false;
  // The unnamed job is every late message, so in a large fleet it never ends.
  for (const { id, state, messagesTotal, pointsStored } of jobs.filter((job) => job.id !== '')) {
    if (state === 'running' || (state === 'idle' && messagesTotal !== null)) {
      anyUnfinished = true;
      warn(`The job ${quote(id)} is unfinished, ${mix}. Follow it with \`sluice jobs\``);
    } else if (state === 'cancelled' && pointsStored > 0) {
      const stored = counted(pointsStored, 'point');
      warn(
        `The job ${quote(id)} was cancelled after ${stored}, ${mix}. If you have not yet, send the right ones again`,
      );
    }
  }
  return anyUnfinished;
}
