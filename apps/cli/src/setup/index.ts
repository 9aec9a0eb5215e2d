import type { SetupOptions } from '#pubsub';
import { examples, type Register } from '../command';
import { resourceName } from '../resource-name';

const setup: Register = (program) => {
  program
    .command('setup')
    .summary('create the topics, subscriptions and database that are missing')
    .description(
      'Creates the topics, subscriptions and InfluxDB 1.x databases that the settings name, and the spillway, where they are missing. It changes nothing that exists, and prints the roles that the worker needs.',
    )
    .option(
      '--topic <name>',
      'the topic that devices publish to, for PUBSUB_SUBSCRIPTION',
      resourceName('topics'),
    )
    .option(
      '--backfill-topic <name>',
      'the topic for PUBSUB_BACKFILL_SUBSCRIPTION, when there is no spillway',
      resourceName('topics'),
    )
    .option('--dry-run', 'say what would be created, and create nothing')
    .option('--json', 'report as JSON')
    .addHelpText('after', examples('sluice setup --topic usage --dry-run'))
    .action(async (options: SetupOptions) => {
      const { runSetup } = await import('./run.js');
      await runSetup(options);
    });
};

export const setupCommands: readonly Register[] = [setup];
