import { spawnSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { parse as parseEnv } from 'dotenv';
import { parse as parseYaml } from 'yaml';
import { ALL_SETTINGS, loadSettings, spillwayOf } from '#config';
import { deployed, run, succeed, testWith, textOf } from './deploy-rig';
import { findShellcheck, onPath, ROOT, tempDir } from '../../support';

const REQUIRED = { PUBSUB_PROJECT_ID: 'my-project', INFLUXDB_URL: 'http://localhost:8086' };

function load(profile: string) {
  const directory = tempDir(profile);
  cpSync(deployed(`${profile}.env`), join(directory, '.env'));
  return loadSettings(ALL_SETTINGS, { env: REQUIRED, directory });
}

describe('the tuned settings', () => {
  test.each(['production', 'development'])('%s loads cleanly and discards nothing', (profile) => {
    const { settings, warnings } = load(profile);
    expect(warnings).toEqual([]);
    expect([settings.DEVICE_SAMPLE_PERCENT, settings.MAX_READING_AGE]).toEqual([
      undefined,
      undefined,
    ]);
    const names = Object.keys(parseEnv(textOf(deployed(`${profile}.env`))));
    expect(ALL_SETTINGS).toEqual(
      expect.arrayContaining(names.map((name) => name.replace(/_FILE$/, ''))),
    );
  });

  test('the two environments share no subscription, topic or InfluxDB bucket', () => {
    const [production, development] = [load('production').settings, load('development').settings];
    for (const name of [
      'PUBSUB_SUBSCRIPTION',
      'PUBSUB_DEAD_LETTER_TOPIC',
      'INFLUXDB_BUCKET',
    ] as const) {
      expect(development[name]).not.toEqual(production[name]);
    }
    for (const part of ['topic', 'subscription'] as const) {
      expect(spillwayOf(development)[part]).not.toEqual(spillwayOf(production)[part]);
    }
  });
});

describe('the service and the container', () => {
  const unit = textOf(deployed('sluice.service'));
  const compose = parseYaml(textOf(deployed('compose.yaml'))).services.sluice;

  testWith(onPath('systemd-analyze'), 'systemd-analyze')(
    'systemd finds no fault in the unit',
    async () => {
      const output = await succeed('systemd-analyze', ['verify', deployed('sluice.service')]);
      // A setting that it does not understand is only a warning, and other units may have theirs.
      expect(output).not.toMatch(/sluice/);
    },
  );

  test('both give the worker its time to stop, and override no setting that reloads', () => {
    const seconds = load('production').settings.SHUTDOWN_TIMEOUT_SECONDS;
    expect(Number(/^TimeoutStopSec=(\d+)$/m.exec(unit)![1])).toBeGreaterThan(seconds);
    expect(parseInt(compose.stop_grace_period)).toBeGreaterThan(seconds);
    expect(unit.match(/^Environment\w*=\w*/gm)).toEqual(['Environment=NODE_OPTIONS']);
    expect(Object.keys(compose.environment)).toEqual(['NODE_OPTIONS']);
  });

  test('what the Dockerfile copies exists, and is all that reaches the engine', () => {
    const sources = [
      ...textOf(deployed('Dockerfile')).matchAll(/^COPY (?!--from)(.*) \S+$/gm),
    ].flatMap(([, list]) => list.split(' '));
    const allowed = textOf(deployed('Dockerfile.dockerignore')).match(/(?<=^!).*/gm);
    expect(new Set(allowed)).toEqual(new Set(sources));
    expect(sources.filter((source) => !existsSync(join(ROOT, source)))).toEqual([]);
  });

  test.each([
    ['/', false],
    ['/var/lib/sluice', true],
  ])(
    'where its folder is on the mount %s, the image may write dead letters: %s',
    async (mount, mayWrite) => {
      const [folder, bin] = [tempDir('state'), tempDir('bin')];
      writeFileSync(join(bin, 'findmnt'), `#!/bin/sh\necho ${mount}\n`, { mode: 0o755 });
      const line = /^ENTRYPOINT (.*)/m.exec(textOf(deployed('Dockerfile')))![1];
      const [shell, ...args] = JSON.parse(line.replaceAll('/var/lib/sluice', folder));
      const env = { PATH: `${bin}:${process.env.PATH!}` };
      expect(await succeed(shell, [...args, 'echo', 'two words'], { env })).toContain('two words');
      expect((statSync(folder).mode & 0o200) !== 0).toBe(mayWrite);
    },
  );

  const composeCommand = [['docker', 'compose'], ['docker-compose']].find(
    ([program, ...args]) => spawnSync(program, [...args, 'version']).status === 0,
  );
  testWith(composeCommand, 'Docker Compose')('Compose accepts the compose file', async () => {
    const [program, ...args] = composeCommand!;
    const output = await succeed(program, [...args, '-f', deployed('compose.yaml'), 'config']);
    expect(output).toContain('dockerfile: deploy/Dockerfile');
  });
});

describe('install.sh', () => {
  const onLinux = testWith(process.platform === 'linux', 'Linux');
  const install = (root: string, ...args: string[]) =>
    run(deployed('install.sh'), ['--root', root, ...args], { env: { npm_config_offline: 'true' } });

  /** With no dependencies, so that it installs in a moment. The real one is in install.e2e.ts. */
  async function smallPackage(version: string, program = `console.log('${version}')`) {
    const folder = tempDir('small package');
    mkdirSync(join(folder, 'package'));
    cpSync(deployed(''), join(folder, 'package/deploy'), { recursive: true });
    writeFileSync(join(folder, 'package/cli.js'), `#!/usr/bin/env node\n${program}`);
    const manifest = { name: 'sluice', version, bin: { sluice: 'cli.js' } };
    writeFileSync(join(folder, 'package/package.json'), JSON.stringify(manifest));
    await succeed('tar', ['-czf', 'sluice.tgz', 'package'], { cwd: folder });
    return join(folder, 'sluice.tgz');
  }

  test('passes shellcheck', async () => {
    const { path, env } = await findShellcheck();
    expect(await run(path, [deployed('install.sh')], { env })).toEqual({ code: 0, output: '' });
  });

  onLinux('upgrades, survives a broken package and goes back, and keeps the settings', async () => {
    const root = tempDir('scratch root');
    const settings = join(root, 'etc/sluice/.env');
    const version = async () => (await succeed(join(root, 'usr/local/bin/sluice'), [])).trim();
    const [first, second, third] = await Promise.all(
      ['1.0.0', '2.0.0', '3.0.0'].map((v) => smallPackage(v)),
    );

    const installed = await install(root, '--profile', 'development', first);
    expect(installed).toEqual({
      code: 0,
      output: expect.stringMatching(/useradd[^]*Installed\. Fill in/),
    });
    expect(textOf(settings)).toBe(textOf(deployed('development.env')));
    expect(statSync(settings).mode & 0o777).toBe(0o640);
    expect(realpathSync(join(root, 'etc/sluice/dead-letters'))).toBe(
      realpathSync(join(root, 'var/lib/sluice/dead-letters')),
    );
    writeFileSync(settings, 'LOG_LEVEL=warn\n');

    expect((await install(root, second)).output).toMatch(/systemctl try-restart sluice/);
    const broken = await install(root, await smallPackage('2.0.1', 'process.exit(1)'));
    expect(broken).toEqual({ code: 1, output: expect.stringMatching(/the service is as it was/) });
    expect(await version()).toBe('2.0.0');

    await install(root, first);
    expect(await version()).toBe('1.0.0');
    await install(root, third);
    expect(await version()).toBe('3.0.0');
    expect(readdirSync(join(root, 'opt/sluice/releases'))).toHaveLength(2);
    expect(textOf(settings)).toBe('LOG_LEVEL=warn\n');
  });

  onLinux.each([
    [[], /name the package/],
    [['missing.tgz'], /there is no file missing.tgz/],
    [[deployed('compose.yaml')], /is not a Sluice package/],
    [['--profile', 'staging', 'a.tgz'], /must be production or development, not staging/],
    [['--profile'], /--profile needs a value/],
    [['--force'], /there is no option --force/],
  ])('refuses %j before it changes anything', async (args, message) => {
    const root = tempDir('root');
    expect(await install(root, ...args)).toEqual({
      code: 2,
      output: expect.stringMatching(message),
    });
    expect(readdirSync(root)).toEqual([]);
  });
});
