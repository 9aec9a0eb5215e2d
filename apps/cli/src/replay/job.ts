import { InputError, SluiceError, UsageError } from '#common';
import type { ImportOptions } from '#import';
import { checkJobId } from '#jobs';
import { JOB_TOTAL_ATTRIBUTE } from '#readings';
import { withBoard } from '../jobs/board';
import { warn } from '../output';

/**
 * Throws unless the job's id is new. Workers discard a cancelled job's messages, so an id that
 * cannot be checked is refused too. A dry run asks no server.
 */
export async function checkJob(
  id: string,
  { attribute, jobAttribute }: ImportOptions,
  dryRun: boolean,
): Promise<void> {
  checkJobId(id);
  const given = attribute?.find(([key]) => key === jobAttribute || key === JOB_TOTAL_ATTRIBUTE);
  if (given) throw new UsageError(`--job sets ${given[0]}; leave out --attribute ${given[0]}`);
  if (dryRun) return;
  try {
    await withBoard((board) => board.refuseKnown(id));
  } catch (cause) {
    if (cause instanceof InputError) throw cause;
    throw new SluiceError(
      'bad-input',
      [
        `InfluxDB cannot be asked whether the job is new, so nothing was published: ${(cause as Error).message}`,
        `Give the workers' InfluxDB settings. If the id was surely never used, --attribute ${jobAttribute}=ID names the job unchecked.`,
      ].join('\n'),
      { cause },
    );
  }
}

export async function announceJob(id: string, total: number): Promise<void> {
  await withBoard((board) => board.announce(id, total)).catch((error: unknown) =>
    warn(`The job is not listed until a worker has seen it: ${(error as Error).message}`),
  );
}
