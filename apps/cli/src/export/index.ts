import { Option } from 'commander';
import { UsageError } from '#common';
import { examples, type Register } from '../command';
import { addRangeOptions } from '../range-options';
import type { ExportOptions } from './options';

const exportCommand: Register = (program) => {
  addRangeOptions(program.command('export'))
    .summary('print stored points, totals to bill from, or gaps to re-collect')
    .description(
      'Prints the points of one resolution, a total for each series, or the missing spans of ' +
        'each device. Exits 1 if a total cannot be given exactly.',
    )
    .option(
      '--resolution <r>',
      'such as 1m, 5m or journal (default: 1m; for --totals, the coarsest that fits)',
    )
    .addOption(new Option('--totals', 'one row for each series').conflicts('gaps'))
    .option('--gaps', "one row for each span of a device's missing readings")
    .option('--interval <duration>', 'how often the devices report, such as 15m (default: 1m)')
    .addOption(
      new Option('--format <format>', 'of the rows').choices(['csv', 'ndjson']).default('csv'),
    )
    .addOption(new Option('--json', 'the same as --format ndjson').implies({ format: 'ndjson' }))
    .addHelpText(
      'after',
      examples(
        'sluice export --from 2026-07-01 --to 2026-08-01 --totals > july.csv',
        'sluice export --from 2026-07-01 --to 2026-08-01 --gaps --interval 15m',
        'sluice export --from 2026-07-14 --to 2026-07-15 --device meter-1 --resolution 5m --format ndjson',
      ),
    )
    .action(async (options: ExportOptions & { json?: boolean }) => {
      if (options.json && options.format === 'csv') {
        throw new UsageError('--json and --format csv exclude each other; keep one');
      }
      await (await import('./run.js')).runExport(options);
    });
};

export const exportCommands: readonly Register[] = [exportCommand];
