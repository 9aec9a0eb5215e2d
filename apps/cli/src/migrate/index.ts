import { examples, type Register } from '../command';
import type { ConsentFlags } from './consent';

export const migrateCommand: Register = (program) => {
  program
    .command('migrate')
    .summary('rebuild stored data for changed settings')
    .description(
      'Compares the settings with those that the data was stored with, shows which totals would move, ' +
        'and rebuilds the rollups. Stop the workers first; Pub/Sub holds the traffic. It may be interrupted and run again.',
    )
    .option('--dry-run', 'show what would change, and change nothing; workers may be running')
    .option('--yes', 'do not ask')
    .addHelpText(
      'after',
      examples(
        'USAGE_FIELDS=energy:register sluice migrate --dry-run',
        'ROLLUP_INTERVALS=5m,1h,1d sluice migrate --yes',
      ),
    )
    .action(async (flags: ConsentFlags) => (await import('./run.js')).runMigrate(flags));
};
