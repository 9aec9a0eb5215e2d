import { examples, type Register } from '../command';
import { addRangeOptions } from '../range-options';
import type { VerifyOptions } from './report';

export const verifyCommand: Register = (program) => {
  addRangeOptions(program.command('verify'))
    .summary('check the rollups against the stored minutes, and repair them')
    .description(
      'Recomputes every rollup and event in the range, widened to whole windows, from the stored minutes, ' +
        'and every minute from the journal. It is safe beside running workers. Exits 1 if differences remain.',
    )
    .option('--repair', 'write the missing rollups and correct the wrong ones')
    .option(
      '--yes',
      'with --repair, where no settings are recorded, also rewrite rollups that another function explains',
    )
    .option(
      '--strict',
      'exit 1 also for events, such as a register that fell, and for changed settings',
    )
    .option('--all', 'list every finding, not only the first 100 of each kind')
    .option('--json', 'report as JSON, with every finding')
    .addHelpText(
      'after',
      examples(
        'sluice verify --from 2026-07-01 --to 2026-08-01',
        'sluice verify --from 2026-07-14T10:00 --to 2026-07-14T12:00 --device meter-1 --repair',
      ),
    )
    .action(async (options: VerifyOptions) => (await import('./run.js')).runVerify(options));
};
