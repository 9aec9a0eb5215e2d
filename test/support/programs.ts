import { accessSync, constants, existsSync, readdirSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { unpackDebian } from './debian';

export interface Program {
  readonly path: string;
  /** What it must be run with: the place of shared libraries that were unpacked with it. */
  readonly env: Readonly<Record<string, string>>;
}

export function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return (name.includes('/') ? [name] : folders.map((folder) => join(folder, name))).find(
    (path) => {
      try {
        accessSync(path, constants.X_OK);
        return statSync(path).isFile();
      } catch {
        return false;
      }
    },
  );
}

/** From PATH, or else from the first of these Debian packages that has it. */
async function find(name: string, packages: string[], howToInstall: string): Promise<Program> {
  const installed = onPath(name);
  if (installed !== undefined) return { path: installed, env: {} };

  let failure = '';
  for (const debianName of onPath('apt-get') === undefined ? [] : packages) {
    try {
      const root = await unpackDebian(debianName);
      const path = join(root, 'usr/bin', name);
      if (existsSync(path)) return { path, env: librariesIn(root) };
    } catch (error) {
      failure = `\nDebian's ${debianName} could not be unpacked: ${(error as Error).message}`;
    }
  }
  throw new Error(`${name} is not on PATH. ${howToInstall}${failure}`);
}

function librariesIn(root: string): Record<string, string> {
  const folders = [join(root, 'usr/lib'), join(root, 'lib')]
    .filter((lib) => existsSync(lib))
    .flatMap((lib) => readdirSync(lib).map((entry) => join(lib, entry)))
    .filter((folder) => /-linux-\w+$/.test(folder));
  return folders.length === 0 ? {} : { LD_LIBRARY_PATH: folders.join(delimiter) };
}

/** The program that an environment variable names, if it is set. */
export function namedBy(variable: string): Program | undefined {
  const chosen = process.env[variable];
  if (!chosen) return undefined;
  const path = onPath(chosen);
  if (path === undefined) throw new Error(`${variable} is "${chosen}", which is no program.`);
  return { path, env: {} };
}

export async function findInfluxd(): Promise<Program> {
  const howTo =
    'Install InfluxDB 1.x or 2.x (https://www.influxdata.com/downloads/), or name a server in TEST_INFLUXD.';
  return namedBy('TEST_INFLUXD') ?? find('influxd', ['influxdb'], howTo);
}

export async function findRedis(): Promise<Program> {
  const howTo = 'Install Redis (`brew install redis`), or name a server in TEST_REDIS_SERVER.';
  return namedBy('TEST_REDIS_SERVER') ?? find('redis-server', ['redis-server'], howTo);
}

export function findPromtool(): Promise<Program> {
  // Debian 13 has it in a package of its own.
  const howTo = 'It comes with Prometheus (`brew install prometheus`).';
  return find('promtool', ['prometheus', 'promtool'], howTo);
}

export function findShellcheck(): Promise<Program> {
  return find('shellcheck', ['shellcheck'], 'Install it (`brew install shellcheck`).');
}
