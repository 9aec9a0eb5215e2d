import { InvalidArgumentError } from 'commander';
import { UsageError } from '#common';
import { estimate, parseDuration } from '#config';
import { MINUTES_PER_DAY } from '#readings';
import { examples, parsedBy, type Register, repeatable, settingsFor } from '../command';
import { printJson } from '../output';
import { report } from './report';

interface PlanOptions {
  readonly meters: number;
  readonly fields?: number;
  readonly interval?: number;
  readonly recollect?: number;
  readonly recollectMeters?: number;
  readonly rate?: number;
  readonly retention?: number;
  readonly sample?: string;
  readonly attribute?: readonly string[];
  readonly json?: true;
}

function count(text: string): number {
  if (/^[1-9]\d{0,11}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number above 0, in digits alone.');
}

function rate(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('It must be a number above 0.');
}

const minutes = parsedBy(parseDuration);

/** Only a meter's interval may be given in seconds. */
function interval(text: string): number {
  return /^[1-9]\d{0,5}s$/.test(text) ? parseInt(text) / 60 : minutes(text);
}

async function printPlan(options: PlanOptions): Promise<void> {
  if (options.recollectMeters !== undefined && options.recollect === undefined) {
    throw new UsageError('--recollect-meters needs --recollect, such as --recollect 90d');
  }
  if (options.attribute !== undefined && options.sample === undefined) {
    throw new UsageError('--attribute needs --sample, such as --sample message.json');
  }
  const settings = settingsFor([
    'MESSAGE_MAPPING_FILE',
    'USAGE_FIELDS',
    'ROLLUP_INTERVALS',
    'JOURNAL',
    'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE',
    'BUCKET_CAPACITY_POINTS',
  ]);
  const leakRate = options.rate ?? settings.INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE;
  let mappingMicros: number | undefined;
  if (options.sample !== undefined) {
    const { timeMapping } = await import('./time-mapping.js');
    mappingMicros = await timeMapping(options.sample, options.attribute ?? []);
  } else if (settings.MESSAGE_MAPPING_FILE !== undefined) {
    console.error(
      'MESSAGE_MAPPING_FILE is not counted. Give --sample FILE to time it on a message.',
    );
  }
  const result = estimate({
    mappingMicros,
    meters: options.meters,
    fields: options.fields ?? settings.USAGE_FIELDS.length,
    intervalMinutes: options.interval ?? 1,
    tierMinutes: settings.ROLLUP_INTERVALS.map((tier) => tier.minutes),
    journal: settings.JOURNAL,
    recollectMinutes: options.recollect ?? 0,
    recollectMeters: options.recollectMeters ?? options.meters,
    rate: leakRate,
    capacityPoints: settings.BUCKET_CAPACITY_POINTS,
    retentionMinutes: options.retention ?? 7 * MINUTES_PER_DAY,
  });
  if (options.json) printJson(result);
  else console.log(report(result, leakRate));
}

export const planCommand: Register = (program) => {
  program
    .command('plan')
    .summary('estimate load, drain time, memory and disk, and suggest settings')
    .description(
      'Estimates what a fleet costs on one shard, with ROLLUP_INTERVALS and JOURNAL as they are set.',
    )
    .requiredOption('--meters <n>', 'how many meters report', count)
    .option('--fields <n>', 'fields in a reading (default: those of USAGE_FIELDS)', count)
    .option(
      '--interval <length>',
      'how often a meter reports, such as 15m or 10s (default: 1m)',
      interval,
    )
    .option('--recollect <length>', 'how much history is collected again, such as 90d', minutes)
    .option('--recollect-meters <n>', 'for how many meters (default: all)', count)
    .option('--rate <n>', 'the leak rate in points a second (default: the setting)', rate)
    .option(
      '--retention <length>',
      "the subscription's message retention (default: 7d, Pub/Sub's own; sluice setup gives 31d)",
      minutes,
    )
    .option('--sample <file>', 'time MESSAGE_MAPPING_FILE on this message, and count it')
    .option('--attribute <key=value>', 'set an attribute on the sample; repeatable', repeatable)
    .option('--json', 'print the estimate as JSON')
    .addHelpText(
      'after',
      examples('sluice plan --meters 20000 --fields 2 --recollect 90d --rate 5000'),
    )
    .action(printPlan);
};
