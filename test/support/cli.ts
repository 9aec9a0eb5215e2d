import { Child, type ChildOptions } from './child';
import { builtProgram, GUARD, guardedEnv, GuardedNode, type NodeOptions } from './guarded-node';

export interface RunOptions extends NodeOptions {
  readonly input?: string | Buffer;
  readonly timeoutMs?: number;
}

export interface RunResult {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
  readonly cwd: string;
}

/** Starts the built `sluice`, for a test that signals it or talks to it as it runs. */
export function startSluice(args: readonly string[], options?: NodeOptions): GuardedNode {
  return new GuardedNode([builtProgram('cli'), ...args], options);
}

/** Runs the built `sluice` to its end. A non-zero exit code is returned, not thrown. */
export async function runSluice(
  args: readonly string[],
  { input, timeoutMs = 110_000, ...options }: RunOptions = {},
): Promise<RunResult> {
  const child = startSluice(args, options);
  const [stdout, stderr] = [child.process.stdout, child.process.stderr].map((stream) => {
    const chunks: Buffer[] = [];
    stream.on('data', (chunk: Buffer) => chunks.push(chunk));
    return () => Buffer.concat(chunks).toString();
  });
  child.process.stdin.end(input);
  const timer = setTimeout(() => child.signal('SIGKILL'), timeoutMs);
  const { code, signal } = await child.exited;
  clearTimeout(timer);
  if (signal) {
    const command = `sluice ${args.join(' ')}`;
    throw new Error(`${command} ended with ${signal} (limit: ${timeoutMs} ms):\n${child.tail}`);
  }
  return { code, stdout: stdout(), stderr: stderr(), cwd: child.cwd };
}

/** Runs lines of Bash, in which `sluice` is the built one, until one fails. The output has stderr too. */
export async function runShell(
  script: string,
  { cwd, env }: Pick<ChildOptions, 'cwd' | 'env'>,
): Promise<{ code: number | null; output: string }> {
  const prelude = `set -eo pipefail; exec 2>&1
    node() { '${process.execPath}' -r '${GUARD}' "$@"; }
    sluice() { node '${builtProgram('cli')}' "$@"; }`;
  let output = '';
  const shell = new Child('bash', ['-c', `${prelude}\n${script}`], {
    cwd,
    env: guardedEnv(env),
    onLine: (line) => (output += `${line}\n`),
  });
  shell.process.stdin.end();
  return { code: (await shell.exited).code, output };
}
