import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Child, type ChildOptions, type Env } from './child';
import { ROOT, tempDir } from './files';

/** The script that keeps a Node process on loopback. It needs the variables of `guardedEnv`. */
export const GUARD = join(__dirname, 'loopback-guard.cjs');

const records: string[] = [];

export function guardedEnv(env?: Env): Env {
  const home = tempDir('home');
  const record = join(home, 'off-loopback');
  records.push(record);
  return {
    HOME: home,
    METADATA_SERVER_DETECTION: 'none',
    GOOGLE_CLOUD_PROJECT: 'sluice-test',
    ...env,
    LOOPBACK_GUARD_FILE: record,
  };
}

export interface NodeOptions extends ChildOptions {
  /** Such as `--expose-gc` or `--cpu-prof`. */
  readonly nodeArgs?: readonly string[];
}

/** Node, in a clean environment and a new working directory, unable to leave loopback. */
export class GuardedNode extends Child {
  readonly cwd: string;

  constructor(args: readonly string[], options: NodeOptions = {}) {
    const { env, cwd = tempDir('cwd'), nodeArgs = [], onLine } = options;
    super(process.execPath, ['-r', GUARD, ...nodeArgs, ...args], {
      cwd,
      onLine,
      env: guardedEnv(env),
    });
    this.cwd = cwd;
  }
}

/** What the guard has blocked since the last call. Jest fails a test after which there is any. */
export function takeOffLoopbackAttempts(): string[] {
  return records
    .filter((file) => existsSync(file))
    .flatMap((file) => {
      const lines = readFileSync(file, 'utf8').trimEnd().split('\n');
      rmSync(file);
      return lines;
    });
}

export function builtProgram(app: 'worker' | 'cli'): string {
  const path = join(ROOT, 'dist/apps', app, 'src/main.js');
  if (!existsSync(path)) throw new Error(`${path} is missing. Run \`npm run build\`.`);
  return path;
}
