import 'reflect-metadata';
import { execFile } from 'node:child_process';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { NestFactory } from '@nestjs/core';
import { InputError, sleep, SluiceError, systemClock } from '#common';
import type { OpenCase } from '#replay-cases';
import { SluiceModule, SluiceStatus } from '../../../worker/src';

const ignore = (): void => undefined;
/** What went wrong shows in the result of the case. */
const SILENT = { debug: ignore, info: ignore, warn: ignore, error: ignore };

const POLL_MS = 20;
/** A worker that acks nothing for this long is given up. */
const PATIENCE_MS = 120_000;

/**
 * Replays a case's files through a worker, each once the one before is stored. The worker runs in
 * this process, so that Nest is loaded once for all the cases.
 */
export async function replayCase(open: OpenCase, signal: AbortSignal): Promise<void> {
  // A worker that fails ends the wait for it, as an interruption does.
  const failure = new AbortController();
  const onFatal = (error: unknown): void => failure.abort(error);
  const app = await NestFactory.createApplicationContext(
    SluiceModule.forRoot({ settings: open.settings, onFatal, logger: SILENT }),
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- Nest declares its options as a class
    { logger: false, abortOnError: false },
  );
  try {
    let published = 0;
    for (const args of open.replays) {
      published += await replay(args, open, signal);
      await untilAcked(app.get(SluiceStatus), published, AbortSignal.any([failure.signal, signal]));
    }
  } finally {
    await app.close();
  }
}

async function untilAcked(status: SluiceStatus, total: number, signal: AbortSignal): Promise<void> {
  let [before, sinceMs] = [0, systemClock.monotonicMs()];
  for (;;) {
    signal.throwIfAborted();
    const { messages } = status;
    const acked = Object.values(messages).reduce((sum, count) => sum + count) - messages.returned;
    if (acked >= total) return;
    if (acked > before) [before, sinceMs] = [acked, systemClock.monotonicMs()];
    if (systemClock.monotonicMs() - sinceMs > PATIENCE_MS) {
      const problems = status.down.map(({ name, problem }) => `${name}: ${problem}`);
      const why = problems.join('; ') || 'raise the leak rate in settings.env';
      throw new SluiceError(
        'store-failed',
        `The worker settled ${acked} of ${total} messages, and then none in ${PATIENCE_MS / 1000} s; ${why}`,
      );
    }
    await sleep(systemClock, POLL_MS);
  }
}

/** Runs `sluice replay`, and gives the number of messages that it published. */
async function replay(
  args: readonly string[],
  open: OpenCase,
  signal: AbortSignal,
): Promise<number> {
  const command = [...process.execArgv, join(__dirname, '../main.js'), 'replay', ...args, '--json'];
  const options = { cwd: open.workFolder, env: { ...process.env, ...open.settings }, signal };
  const { stdout } = await promisify(execFile)(process.execPath, command, options).catch(
    (cause: unknown) => {
      signal.throwIfAborted();
      const { stderr, message } = cause as Error & { stderr?: string };
      const why = stderr?.trim() || message;
      throw new InputError(`sluice replay ${basename(args[0])} failed:\n${why}`, { cause });
    },
  );
  // A mapping may print too, so the summary is the last line.
  const summary = stdout.trimEnd().split('\n').at(-1) ?? '';
  if (!summary.startsWith('{"topic":')) {
    throw new InputError('Nothing was published; take --dry-run out of replay-options.txt');
  }
  return (JSON.parse(summary) as { messages: number }).messages;
}
