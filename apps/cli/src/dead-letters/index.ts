import { type Command, InvalidArgumentError } from 'commander';
import { FAULT_REASONS } from '#readings';
import { examples, type Register, repeatable } from '../command';
import { subscriptionName, topicName } from '../resource-name';
import type { Flags } from './run';

/** `unknown` is the reason of a message that something else put on the topic. */
const REASONS: readonly string[] = [...FAULT_REASONS, 'unknown'];

function reason(value: string, earlier?: string[]): string[] {
  if (REASONS.includes(value)) return repeatable(value, earlier);
  throw new InvalidArgumentError(`The reasons are ${REASONS.join(', ')}.`);
}

function withSources(command: Command): Command {
  return command
    .option('--reason <reason>', 'only letters with this reason; may be repeated', reason)
    .option(
      '--subscription <name>',
      "the dead-letter topic's subscription, if it is not the one that setup makes",
      subscriptionName,
    )
    .option('--files-only', 'leave the dead-letter topic out')
    .option('--json', 'report as JSON');
}

export const deadLettersCommand: Register = (program) => {
  const parent = program
    .command('dead-letters')
    .summary('list, retry or set aside the messages that could not be stored')
    .description(
      'Lists, retries or sets aside the dead letters in DEAD_LETTER_DIR and in PUBSUB_DEAD_LETTER_TOPIC.',
    )
    .addHelpText('after', examples('sluice dead-letters list'));

  withSources(parent.command('list'))
    .description('Counts the dead letters by reason, with examples. It removes none.')
    .addHelpText('after', examples('sluice dead-letters list --reason bad-timestamp'))
    .action(async (flags: Flags) => (await import('./run.js')).runList(flags));

  withSources(parent.command('retry'))
    .description(
      'Decodes dead letters under the current settings and sends their readings again, without undoing a later correction. Exits 1 if some still cannot be decoded.',
    )
    .option('--topic <name>', 'where to send them (default: the spillway)', topicName)
    .option('--overwrite', 'also send values that differ from the stored ones')
    .option('--dry-run', 'say what would be sent, and change nothing')
    .addHelpText(
      'after',
      examples(
        'sluice dead-letters retry --dry-run',
        'sluice dead-letters retry --reason bad-timestamp --topic usage',
      ),
    )
    .action(async (flags: Flags) => (await import('./run.js')).runRetry(flags));

  withSources(parent.command('set-aside'))
    .description(
      'Moves dead letters, whole, to set-aside/ in DEAD_LETTER_DIR, where they no longer count as waiting. It is for those that no retry can mend.',
    )
    .option('--dry-run', 'say what would be moved, and move nothing')
    .addHelpText('after', examples('sluice dead-letters set-aside --reason unreadable --dry-run'))
    .action(async (flags: Flags) => (await import('./run.js')).runSetAside(flags));
};
