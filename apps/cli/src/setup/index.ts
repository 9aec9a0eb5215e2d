import { InvalidArgumentError } from 'commander';
import { parseDuration } from '#config';
import { MINUTES_PER_DAY } from '#readings';
import { examples, parsedBy, type Register } from '../command';
import { topicName } from '../resource-name';
import type { SetupFlags } from './run';

/** A day's rollup can be built only while the whole day is kept, and a shorter length is likely a slip. */
function keptLength(text: string): number {
  const minutes = parsedBy(parseDuration)(text);
  if (minutes >= 2 * MINUTES_PER_DAY) return minutes;
  throw new InvalidArgumentError('It must be at least 2d. The unit m is minutes, not months.');
}

export const setupCommand: Register = (program) => {
  program
    .command('setup')
    .summary('create the topics, subscriptions and database that are missing')
    .description(
      'Creates the topics, subscriptions and InfluxDB 1.x databases that the settings name, and the spillway, where they are missing. It changes nothing that exists, except a retention that you ask for, and prints the roles that the worker needs.',
    )
    .option(
      '--topic <name>',
      'the topic that devices publish to, for PUBSUB_SUBSCRIPTION',
      topicName,
    )
    .option(
      '--backfill-topic <name>',
      'the topic for PUBSUB_BACKFILL_SUBSCRIPTION, when there is no spillway',
      topicName,
    )
    .option(
      '--keep-minutes <length>',
      'let the minutes and the journal expire after this long, such as 400d, and keep the rollups',
      keptLength,
    )
    .option('--dry-run', 'say what would be created, and create nothing')
    .option('--json', 'report as JSON')
    .addHelpText(
      'after',
      examples(
        'sluice setup --topic usage --dry-run',
        'sluice setup --topic usage --keep-minutes 400d',
      ),
    )
    .action(async (options: SetupFlags) => {
      const { runSetup } = await import('./run.js');
      await runSetup(options);
    });
};
