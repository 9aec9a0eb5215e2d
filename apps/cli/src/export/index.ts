import { Option } from 'commander';
import { UsageError } from '#common';
import { examples, type Register } from '../command';
import { addRangeOptions } from '../range-options';
import type { ExportOptions } from './options';

export const exportCommand: Register = (program) => {
  addRangeOptions(program.command('export'))
    .summary('print stored points, totals to bill from, or gaps to re-collect')
    .description(
      'Prints the points of one resolution, a total for each series, or the missing spans of ' +
        'each series. Exits 1 if a total cannot be given exactly.',
    )
    .option(
      '--resolution <r>',
      'such as 1m, 5m or journal (default: 1m; for --totals, the coarsest that fits)',
    )
    .addOption(new Option('--totals', 'one row for each series').conflicts('gaps'))
    .option(
      '--group-by <keys>',
      'with --totals, one row for each value of these tags, or of device',
    )
    .option('--every <period>', 'with --totals, a row for each 15m, 1h, 1d or 1mo')
    .option('--bands <file>', 'with --totals, a row for each tariff band of this JSON file')
    .option('--peak <window>', 'with --totals, the highest use in a window such as 15m, per hour')
    .option(
      '--accounts <file>',
      'with --totals, a row for each account of this CSV of device,account,from,to',
    )
    .option(
      '--estimate',
      'with --totals, fill gaps with estimates, and show them in columns of their own',
    )
    .option(
      '--changed-since <file>',
      'with --totals, only the rows that differ from this earlier output',
    )
    .option('--gaps', "one row for each span of a series' missing readings")
    .addOption(
      new Option('--silent', 'the devices that reported before the range and not in it').conflicts([
        'totals',
        'gaps',
      ]),
    )
    .option(
      '--interval <duration>',
      'how often the devices report, such as 15m, or auto (default: auto)',
    )
    .option('--strict', 'exit 1 if a total has a warning, or a gap or a silent device is listed')
    .addOption(
      new Option('--format <format>', 'of the rows').choices(['csv', 'ndjson']).default('csv'),
    )
    .addOption(new Option('--json', 'the same as --format ndjson').implies({ format: 'ndjson' }))
    .addHelpText(
      'after',
      examples(
        'sluice export --from 2026-07-01 --to 2026-08-01 --totals > july.csv',
        'sluice export --from 2026-07-01 --to 2026-08-01 --totals --group-by site --strict',
        'sluice export --from last-month --to this-month --totals --accounts accounts.csv --bands bands.json --peak 15m',
        'sluice export --from 2026-07-01 --to 2026-08-01 --gaps',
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

export const meterCommand: Register = (program) => {
  program
    .command('meter')
    .summary('tell whether a meter is reporting, and what it has used')
    .description(
      "Prints a device's series, last reading and usual interval, today's and yesterday's totals, " +
        'and its recent gaps, events and dead letters. Exits 1 if the id is unknown.',
    )
    .argument('<id>', "the device's id")
    .option('--json', 'print it as JSON')
    .addHelpText('after', examples('sluice meter meter-1'))
    .action(async (id: string, options: { json?: boolean }) => {
      await (await import('./meter.js')).runMeter(id, options);
    });
};
