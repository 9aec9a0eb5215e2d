// Runs before anything is installed, so it uses Node alone.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, lstatSync, readFileSync, statSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';

const ROOT = join(import.meta.dirname, '..');
const TSC = 'node_modules/typescript/bin/tsc';

const inRoot = (path) => join(ROOT, path);
const readJson = (path) => JSON.parse(readFileSync(inRoot(path), 'utf8'));

/** Runs a program from the repository's root, and ends this process with it if it fails. */
export async function run(program, args, stdio = 'inherit') {
  const child = spawn(program, args, { cwd: ROOT, stdio });
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'];
  const forward = (signal) => child.kill(signal);
  for (const signal of signals) process.on(signal, forward);
  const [code, signal] = await once(child, 'exit');
  for (const each of signals) process.off(each, forward);
  if (code !== 0) process.exit(code ?? 128 + constants.signals[signal]);
}

/** Set-up prints on stderr, since a tool's own output may be piped. */
const runOnStderr = (program, args) => run(program, args, ['ignore', 2, 2]);

function needsInstall() {
  // A linked node_modules belongs to another checkout, and `npm ci` would empty it.
  if (lstatSync(inRoot('node_modules'), { throwIfNoEntry: false })?.isSymbolicLink()) return false;
  const record = 'node_modules/.package-lock.json';
  if (!existsSync(inRoot(record))) return true;

  const { dependencies, peerDependencies, devDependencies } = readJson('package.json');
  const names = Object.keys({ ...dependencies, ...peerDependencies, ...devDependencies });
  if (names.some((name) => !existsSync(inRoot(`node_modules/${name}`)))) return true;

  // What was installed after the lockfile last changed is deliberate: `npm install --no-save`.
  const changedMs = (path) => statSync(inRoot(path)).mtimeMs;
  if (changedMs(record) >= changedMs('package-lock.json')) return false;
  const installed = readJson(record).packages;
  return Object.entries(readJson('package-lock.json').packages).some(([path, wanted]) =>
    installed[path] ? installed[path].version !== wanted.version : path !== '' && !wanted.optional,
  );
}

export async function install() {
  if (!needsInstall()) return;
  console.error('Installing dependencies with npm ci');
  // Under `npm pack --dry-run` or NODE_ENV=production, npm would install too little.
  await runOnStderr('npm', ['ci', '--include=dev', '--dry-run=false', '--no-audit', '--no-fund']);
}

export const canBuild = () => existsSync(inRoot(TSC));

export async function build() {
  await runOnStderr(process.execPath, [TSC, '-p', 'tsconfig.build.json']);
  await import('./plain-exports.mjs');
  for (const path of Object.values(readJson('package.json').bin).map(inRoot)) {
    if (existsSync(path)) chmodSync(path, 0o755);
  }
}
