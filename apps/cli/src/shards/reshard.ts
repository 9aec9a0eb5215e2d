import { UsageError } from '#common';
import { INFLUX_SETTINGS, LAYOUT_SETTINGS, SCHEMA, type Shard, shardsOf } from '#config';
import { examples, type Register, repeatable, storeSettingsFor } from '../command';
import { printJson } from '../output';
import { ProgressLine } from '../progress';
import { describeMoves, describeProgress } from './report';

const LEAK_RATE = 'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE';

interface Options {
  readonly retire?: string[];
  readonly lost?: string[];
  readonly rate?: string;
  readonly dryRun?: true;
  readonly delete?: true;
  readonly json?: true;
}

/** Parses an option by a setting's rules. Its text is not shown, as a URL may hold a password. */
function parseLike(setting: keyof typeof SCHEMA, option: string, text?: string): unknown {
  if (text === undefined) return undefined;
  try {
    return SCHEMA[setting].parse(text);
  } catch (error) {
    throw new UsageError(`${option} ${(error as Error).message}`);
  }
}

async function run(options: Options): Promise<void> {
  const rate = parseLike(LEAK_RATE, '--rate', options.rate) as number | undefined;
  const settings = await storeSettingsFor([...INFLUX_SETTINGS, ...LAYOUT_SETTINGS, LEAK_RATE]);
  const { reshard } = await import('#maintenance');
  const progress = new ProgressLine();
  const moves = await reshard(settings, {
    ...options,
    retire: parseLike('INFLUXDB_SHARDS', '--retire', options.retire?.join()) as Shard[] | undefined,
    pointsPerSecond: rate ?? settings[LEAK_RATE],
    onProgress: (soFar) => progress.show(() => describeProgress(soFar)),
  }).finally(() => progress.clear());
  const dryRun = options.dryRun ?? false;
  const shards = shardsOf(settings).map(({ name }) => name);
  if (options.json) printJson({ shards: shards.sort(), dryRun, moves });
  else console.log(describeMoves(moves, dryRun));
}

export const reshardCommand: Register = (program) => {
  program
    .command('reshard')
    .summary('move devices to the nodes that a new list of shards gives them')
    .description(
      'Copies each device to the node that the settings now give it, verifies the copy, and records the new list on every node. Stop the workers first; Pub/Sub holds the traffic. It may be interrupted and run again.',
    )
    .option('--retire <name=url>', 'a node that has left the list; may be repeated', repeatable)
    .option(
      '--lost <name>',
      'a node that is gone for good, with its data; may be repeated',
      repeatable,
    )
    .option('--rate <n>', 'points written a second, in all (default: the leak rate)')
    .option('--dry-run', 'count what would move, and change nothing; workers may be running')
    .option('--delete', 'also delete each verified device from its old node')
    .option('--json', 'report as JSON')
    .addHelpText(
      'after',
      examples(
        'INFLUXDB_SHARDS=a=http://db-a:8086,b=http://db-b:8086 sluice reshard --dry-run',
        'INFLUXDB_URL=http://db-a:8086 sluice reshard --retire b=http://db-b:8086 --delete',
      ),
    )
    .action(run);
};
