#!/usr/bin/env node
import { ALL_SETTINGS, loadSettings, SettingsError } from '#config';

const USAGE = `sluice-worker takes no arguments. It is configured by environment variables and by
.env files in the working directory; .env.example lists them, and \`sluice check\` tries them.`;

/** This is EX_CONFIG of sysexits.h. It tells a supervisor that a restart would not help. */
const BAD_SETTINGS = 78;

function exit(error?: unknown): never {
  if (error === undefined) process.exit(0);
  process.exit(error instanceof SettingsError ? BAD_SETTINGS : 1);
}

async function main(): Promise<void> {
  const args = process.argv.slice(2);
  if (args.length > 0) {
    console.error(USAGE);
    process.exit(['--help', '-h'].includes(args[0]) ? 0 : 2);
  }
  const loaded = loadSettings(ALL_SETTINGS);

  // Loading Nest and the clients takes a moment, in which a signal must not end the process.
  const running = Promise.resolve().then(async () => {
    const { launch } = await import('./launch.js');
    return launch(loaded, exit);
  });
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP'] as const) {
    process.on(signal, () => void running.then((onSignal) => onSignal(signal)));
  }
  await running;
}

main().catch((error: unknown) => {
  console.error(error instanceof Error ? error.message : error);
  exit(error);
});
