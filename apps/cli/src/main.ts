#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, CommanderError } from 'commander';
import { UsageError } from '#common';
import { checkCommands } from './check';
import { deadLetterCommands } from './dead-letters';
import { decodeCommands } from './decode';
import { deleteCommands } from './delete';
import { exportCommands } from './export';
import { jobCommands } from './jobs';
import { migrateCommands } from './migrate';
import { planCommands } from './plan';
import { replayCommands } from './replay';
import { setupCommands } from './setup';
import { shardCommands } from './shards';
import { testCommands } from './test';
import { verifyCommands } from './verify';

const COMMANDS = [
  ...replayCommands,
  ...jobCommands,
  ...decodeCommands,
  ...testCommands,
  ...setupCommands,
  ...checkCommands,
  ...planCommands,
  ...verifyCommands,
  ...exportCommands,
  ...migrateCommands,
  ...deleteCommands,
  ...deadLetterCommands,
  ...shardCommands,
];

function exitCodeOf(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  console.error(`Error: ${error instanceof Error ? error.message : String(error)}`);
  return error instanceof UsageError ? 2 : 1;
}

// A reader such as `head` may close the pipe early. That needs no message, but it is a failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  process.exit(error.code === 'EPIPE' ? 1 : exitCodeOf(error));
});

// This file runs from dist/apps/cli/src.
const manifest = readFileSync(join(__dirname, '../../../../package.json'), 'utf8');
const { version } = JSON.parse(manifest) as { version: string };

const program = new Command('sluice')
  .description("The operator's commands. They read the same settings as sluice-worker.")
  .version(version, '-V, --version', 'print the version')
  .showHelpAfterError('Add --help for the options and an example.')
  .exitOverride();
for (const register of COMMANDS) register(program);
program.parseAsync().catch((error: unknown) => {
  process.exitCode = exitCodeOf(error);
});
