import { constants } from 'node:os';
import { UsageError } from '#common';
import { findCases, openCase, Scratch, SERVER_SETTINGS } from '#replay-cases';
import { settingsFor } from '../command';
import { warn } from '../output';
import { replayCase } from './programs';

type Verdict = 'passed' | 'updated' | 'failed';

const LABELS = { passed: 'PASS', updated: 'UPDATED', failed: 'FAIL' };

function openScratch(): Scratch {
  const { PUBSUB_EMULATOR_HOST } = settingsFor(['PUBSUB_EMULATOR_HOST']);
  if (PUBSUB_EMULATOR_HOST === undefined) {
    throw new UsageError(
      "sluice test runs only on Pub/Sub's emulator; start one, and set PUBSUB_EMULATOR_HOST, such as localhost:8085",
    );
  }
  return new Scratch({ ...settingsFor(SERVER_SETTINGS), PUBSUB_EMULATOR_HOST });
}

/** An interrupted run still removes what it made. A second signal ends it at once. */
function interruption(): AbortSignal {
  const aborter = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.once(name, () => {
      process.exitCode = 128 + constants.signals[name];
      aborter.abort();
    });
  }
  return aborter.signal;
}

export async function runTests(folders: readonly string[], update: boolean): Promise<void> {
  const cases = folders.flatMap(findCases);
  const scratch = openScratch();
  const signal = interruption();
  const counts = { passed: 0, updated: 0, failed: 0 };

  async function judge(folder: string): Promise<[Verdict, string[]]> {
    try {
      const open = await openCase(folder, scratch, update);
      for (const warning of open.warnings) warn(warning);
      await replayCase(open, signal);
      const lines = await open.compare();
      if (lines.length === 0) return ['passed', []];
      return [update ? 'updated' : 'failed', lines];
    } catch (error) {
      return ['failed', (error as Error).message.split('\n')];
    } finally {
      for (const problem of await scratch.clear()) warn(problem);
    }
  }

  try {
    await scratch.connect();
    for (const folder of cases) {
      const [verdict, lines] = await judge(folder);
      if (signal.aborted) return;
      counts[verdict]++;
      console.log([`${LABELS[verdict]} ${folder}`, ...lines].join('\n  '));
    }
  } finally {
    await scratch.close();
  }
  const shown = Object.entries(counts).filter(([, count]) => count > 0);
  console.log(shown.map(([verdict, count]) => `${count} ${verdict}`).join(', '));
  if (counts.failed > 0) process.exitCode = 1;
}
