import { execFile, type ExecFileOptions } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../support';

export const deployed = (name: string) => join(ROOT, 'deploy', name);
export const textOf = (path: string) => readFileSync(path, 'utf8');

/** `npm run build` has checked the types, which would be most of a build's time in a copy. */
export function skipTypeChecks(copy: string, options: object = {}): void {
  const tsconfig = JSON.parse(textOf(join(ROOT, 'tsconfig.build.json')));
  Object.assign(tsconfig.compilerOptions, { noCheck: true, ...options });
  writeFileSync(join(copy, 'tsconfig.build.json'), JSON.stringify(tsconfig));
}

/** Runs a program to its end. `output` has both of its streams. */
export function run(program: string, args: string[], { env, ...options }: ExecFileOptions = {}) {
  return new Promise<{ code: unknown; output: string }>((resolve) => {
    const all = { ...process.env, npm_config_update_notifier: 'false', ...env };
    execFile(program, args, { ...options, env: all, encoding: 'utf8' }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, output: stdout + stderr }),
    );
  });
}

export async function succeed(...call: Parameters<typeof run>): Promise<string> {
  const { code, output } = await run(...call);
  if (code === 0) return output;
  throw new Error(`${call[0]} ${call[1].join(' ')} ended with ${JSON.stringify(code)}:\n${output}`);
}

/** `test`, skipped loudly on a machine that lacks something. */
export function testWith(present: unknown, needed: string): jest.It {
  if (!present) process.stderr.write(`SKIPPED: a test of deploy/ that needs ${needed}.\n`);
  return present ? test : test.skip;
}
