import 'reflect-metadata';
import { execFile } from 'node:child_process';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { NestFactory } from '@nestjs/core';
import { InputError } from '#common';
import type { Programs } from '#replay-cases';
import { SluiceModule, SluiceStatus } from '../../../worker/src';

const ignore = (): void => undefined;
/** What went wrong shows in the result of the case. */
const SILENT = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** The worker runs in this process, so that Nest is loaded once for all the cases. */
export const programsUntil = (signal: AbortSignal): Programs => ({
  async startWorker(settings) {
    let fatal: Error | undefined;
    const onFatal = (error: unknown): void => void (fatal = error as Error);
    const app = await NestFactory.createApplicationContext(
      SluiceModule.forRoot({ settings, onFatal, logger: SILENT }),
      // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- Nest declares its options as a class
      { logger: false, abortOnError: false },
    );
    const status = app.get(SluiceStatus);
    return {
      acked() {
        if (fatal) throw fatal;
        const { messages } = status;
        return Object.values(messages).reduce((sum, count) => sum + count) - messages.returned;
      },
      problems: () => status.down.map(({ name, problem }) => `${name}: ${problem}`),
      stop: () => app.close(),
    };
  },

  async replay(args, settings, cwd) {
    const command = [
      ...process.execArgv,
      join(__dirname, '../main.js'),
      'replay',
      ...args,
      '--json',
    ];
    const options = { cwd, env: { ...process.env, ...settings }, signal };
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
  },
});
