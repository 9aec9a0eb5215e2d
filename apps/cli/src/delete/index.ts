import { examples, type Register, repeatable } from '../command';
import type { DeleteFlags } from './selection';

export const deleteCommand: Register = (program) => {
  program
    .command('delete')
    .summary('remove a device, one of its series or a span, at every resolution')
    .description(
      'Shows what will go, asks, and deletes it from the journal, the minutes and the rollups of every shard. ' +
        "The windows at a span's edges are rebuilt. It is safe beside running workers, which hold their writes for a few seconds.",
    )
    .requiredOption('--device <id>', 'the device; may be repeated', repeatable)
    .option(
      '--tag <key=value>',
      'only its series with this tag, or with `key=` those without it; may be repeated',
      repeatable,
    )
    .option('--from <time>', 'the start, included; a bare date is midnight in TIME_ZONE')
    .option('--to <time>', 'the end, not included')
    .option('--dry-run', 'show what would go, and change nothing')
    .option('--yes', 'do not ask')
    .addHelpText(
      'after',
      examples(
        'sluice delete --device meter-1 --dry-run',
        'sluice delete --device meter-1 --tag site=seoul --from 2026-07-14T10:00 --to 2026-07-14T12:30',
      ),
    )
    .action(async (flags: DeleteFlags) => (await import('./run.js')).runDelete(flags));
};
