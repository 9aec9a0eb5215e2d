#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, CommanderError } from 'commander';
import { UsageError } from '#common';
import { checkCommand } from './check';
import { deadLettersCommand } from './dead-letters';
import { decodeCommand } from './decode';
import { deleteCommand } from './delete';
import { exportCommand, meterCommand } from './export';
import { jobsCommand } from './jobs';
import { migrateCommand } from './migrate';
import { planCommand } from './plan';
import { replayCommand } from './replay';
import { setupCommand } from './setup';
import { locateCommand } from './shards/locate';
import { reshardCommand } from './shards/reshard';
import { testCommand } from './test';
import { verifyCommand } from './verify';

const COMMANDS = [
  replayCommand,
  jobsCommand,
  decodeCommand,
  testCommand,
  setupCommand,
  checkCommand,
  planCommand,
  verifyCommand,
  exportCommand,
  meterCommand,
  migrateCommand,
  deleteCommand,
  deadLettersCommand,
  locateCommand,
  reshardCommand,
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
