import { counted } from '#common';
import { examples, type Register } from '../command';
import { printJson } from '../output';
import { withBoard } from './board';
import { nameOf, progressOf, tableOf } from './table';

async function list({ json }: { json?: true }): Promise<void> {
  const jobs = await withBoard((board) => board.list());
  if (json) printJson(jobs);
  else console.log(jobs.length > 0 ? tableOf(jobs) : 'No job is known.');
}

async function cancel(id: string, { yes }: { yes?: true }): Promise<void> {
  const job = await withBoard((board) => board.cancel(id, { anyState: yes }));
  const stored = job
    ? `, with ${progressOf(job)} messages and ${counted(job.pointsStored, 'point')} stored so far`
    : '';
  console.log(
    `Cancelled ${nameOf(id)}${stored}.\n` +
      'Within 10 s every worker discards the rest of its messages unread, and any that come later with this id. That cannot be undone.\n' +
      "What is stored stays, and some messages may be partly written. So totals over the job's range can be short, or mix old and new readings, until you send it again under a new id.",
  );
}

async function settle(id: string): Promise<void> {
  await withBoard((board) => board.settle(id));
  console.log(`Settled ${nameOf(id)}. Totals no longer warn of it, and it stays cancelled.`);
}

export const jobsCommand: Register = (program) => {
  const jobs = program
    .command('jobs')
    .summary('list re-collections, or cancel one')
    .description(
      "Lists the jobs of all workers, with their progress and time left. Counts may run ahead after a redelivery. A message's job is named by the attribute JOB_ATTRIBUTE.",
    )
    .option('--json', 'report as JSON')
    .addHelpText('after', examples('sluice jobs', 'sluice jobs cancel june-again'))
    .action(list);
  jobs
    .command('cancel')
    .summary("discard a job's remaining messages")
    .description(
      "Makes every worker discard a job's remaining messages unread. That data is lost unless it is sent again under a new id. What is stored stays, with its rollups.",
    )
    .argument('<id>', "the job's id")
    .option('--yes', 'cancel even an id that is unknown, done or failed')
    .addHelpText('after', examples('sluice jobs cancel june-again'))
    .action(cancel);
  jobs
    .command('settle')
    .summary('end the warnings about a cancelled job')
    .description(
      "Says that a cancelled job's range has been sent again or checked, so that totals no longer warn of it.",
    )
    .argument('<id>', "the job's id")
    .addHelpText('after', examples('sluice jobs settle june-again'))
    .action(settle);
};
