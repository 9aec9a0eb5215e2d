import {
  cpSync,
  existsSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { deployed, skipTypeChecks, succeed, testWith, textOf } from './deploy-rig';
import { GuardedNode, type Rig, ROOT, tempDir, type Worker } from '../../support';
import { useRigs } from '../../support/suite';

// These installs are the only traffic of the tests that may leave loopback: to npm's registry.
const NPM = {
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  // A package that asks for a newer Node.js then fails the install, instead of drawing a warning.
  npm_config_engine_strict: 'true',
};
const INSTALL_TIMEOUT_MS = 480_000;

const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 50 } });

/** The sources as they are now, committed or not. Packing builds, which must not touch dist/. */
async function copyOfSources(): Promise<string> {
  const copy = tempDir('sources');
  const listed = await succeed(
    'git',
    ['ls-files', '-z', '--cached', '--others', '--exclude-standard'],
    { cwd: ROOT },
  );
  for (const file of listed.split('\0')) {
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(copy, file));
  }
  skipTypeChecks(copy);
  return copy;
}

/** Replays five minutes with the installed `sluice`, through the installed worker. */
async function expectMainJob(rig: Rig, worker: Worker, sluice: string): Promise<void> {
  const file = join(tempDir('input'), 'readings.json');
  const readings = [1, 2, 3, 4, 5].map((usage) => ({
    timestamp: `2024-07-01T10:0${usage - 1}:00Z`,
    usage,
  }));
  writeFileSync(file, JSON.stringify({ deviceId: 'meter-1', readings }));
  const replay = new GuardedNode([sluice, 'replay', file, '--topic', rig.feed.topic], {
    env: rig.env,
  });
  expect({ ...(await replay.exited), tail: replay.tail }).toMatchObject({ code: 0 });
  await rig.allAcked();
  expect(await rig.points('usage_5m')).toMatchObject([
    { device_id: 'meter-1', usage: 15, samples: 5 },
  ]);

  const assets = (await worker.get('/')).body.match(/assets\/[\w.]+/g)!;
  for (const path of [...assets, 'metrics']) {
    expect([path, (await worker.get(`/${path}`)).status]).toEqual([path, 200]);
  }
}

describe('the package that npm pack makes', () => {
  const onLinux = testWith(process.platform === 'linux', 'Linux');
  const root = tempDir('root');
  const modules = join(root, 'opt/sluice/current/node_modules');
  const install = () => succeed(deployed('install.sh'), ['--root', root, tarball], { env: NPM });
  let tarball: string;

  beforeAll(async () => {
    const copy = await copyOfSources();
    symlinkSync(realpathSync(join(ROOT, 'node_modules')), join(copy, 'node_modules'));
    await succeed('npm', ['pack'], { cwd: copy, env: NPM });
    tarball = join(
      copy,
      readdirSync(copy).find((name) => name.endsWith('.tgz'))!,
    );
    rmSync(join(copy, 'node_modules'));
    if (process.platform === 'linux') await install();
  }, INSTALL_TIMEOUT_MS);

  onLinux(
    'is installed by install.sh, twice, and runs and reloads as the unit would have it',
    async () => {
      const again = await install();
      expect(again).toMatch(/installed already/);
      expect(again).not.toMatch(/restart/);

      const unit = textOf(join(root, 'etc/systemd/system/sluice.service'));
      const [cwd, program] = [/^WorkingDirectory=(.*)/m, /^ExecStart=.* (.*)/m].map((line) =>
        join(root, line.exec(unit)![1]),
      );
      const rig = await newRig();
      // The rig has only its one subscription.
      const settings = textOf(join(cwd, '.env')).replace(/^PUBSUB_.*/gm, '');
      writeFileSync(join(cwd, '.env'), settings);
      const worker = await rig.startWorker({}, { cwd, program });
      await expectMainJob(rig, worker, join(root, 'usr/local/bin/sluice'));

      writeFileSync(join(cwd, '.env'), settings.replace(/LEAK_RATE=\d+/, 'LEAK_RATE=123'));
      worker.signal('SIGHUP');
      await worker.logged(/Reloaded/);
      expect(await worker.metric('sluice_leak_rate_points_per_second')).toBe(123);
      await rig.publish('not JSON');
      await rig.allAcked();
      expect(readdirSync(join(root, 'var/lib/sluice/dead-letters'))).not.toEqual([]);
      expect((await worker.stop()).code).toBe(0);
    },
  );

  onLinux(
    "runs from the files alone that the Dockerfile's last stage copies, and passes its health check",
    async () => {
      const image = tempDir('image');
      const lastStage = textOf(deployed('Dockerfile'))
        .split(/^FROM /m)
        .at(-1)!;
      for (const [, source, target] of lastStage.matchAll(
        /^COPY (?:--from=build \/src\/)?(\S+) \/opt\/sluice\/(\S+)$/gm,
      )) {
        if (source === 'node_modules') symlinkSync(modules, join(image, target));
        else cpSync(join(modules, 'sluice', source), join(image, target), { recursive: true });
      }
      const linked = (name: string) =>
        join(
          image,
          new RegExp(`ln -s /opt/sluice/(\\S+) /usr/local/bin/${name} `).exec(lastStage)![1],
        );
      const rig = await newRig();
      const worker = await rig.startWorker({}, { program: linked('sluice-worker') });
      await expectMainJob(rig, worker, linked('sluice'));

      const [, ...args] = JSON.parse(/^ +CMD (.*)/m.exec(lastStage)![1]);
      const healthCheck = () =>
        new GuardedNode(args, { env: { HTTP_PORT: new URL(worker.url).port } }).exited;
      expect((await healthCheck()).code).toBe(0);
      await worker.kill();
      expect((await healthCheck()).code).toBe(1);
    },
  );

  describe('in the example application', () => {
    const cwd = tempDir('application');
    const tsc = (...args: string[]) => succeed('node_modules/.bin/tsc', args, { cwd });

    beforeAll(async () => {
      cpSync(join(ROOT, 'examples/nest-app'), cwd, { recursive: true });
      // Starting from what install.sh has unpacked leaves npm only the differences to fetch.
      if (existsSync(modules)) await succeed('cp', ['-al', modules, cwd]);
      await succeed('npm', ['install', tarball], { cwd, env: NPM });
      await succeed('npm', ['run', 'build'], { cwd, env: NPM });
    }, INSTALL_TIMEOUT_MS);

    it("shares the application's NestJS", () => {
      const { packages } = JSON.parse(textOf(join(cwd, 'package-lock.json')));
      const copies = Object.keys(packages).filter((path) => /@nestjs\/(common|core)$/.test(path));
      expect(copies).toEqual(['node_modules/@nestjs/common', 'node_modules/@nestjs/core']);
      expect(Object.keys(packages['node_modules/sluice'].peerDependencies)).toEqual(
        expect.arrayContaining(['@nestjs/common', '@nestjs/core']),
      );
    });

    it('stores a binary payload, with under 40 lines of its own', async () => {
      const rig = await newRig();
      const app = await rig.spawnWorker({}, { cwd, program: join(cwd, 'dist/main.js') });
      await rig.feed.publish(Buffer.from('6863b1a000fa', 'hex'), { id: 'meter-1' });
      await rig.allAcked();
      expect(await rig.points('usage_15m')).toMatchObject([{ device_id: 'meter-1', usage: 0.25 }]);
      await app.until(() => app.tail.includes('meter-1 used 0.25 kWh from 2025-07-01T10:00'));
      app.signal('SIGTERM');
      await app.exited;

      const own = ['src', 'cases/one-meter'].flatMap((folder) =>
        readdirSync(join(cwd, folder)).map((name) => textOf(join(cwd, folder, name))),
      );
      expect(own.join('').split('\n').length).toBeLessThan(40);
    });

    it('passes its replay test', async () => {
      const { env } = await newRig();
      const run = new GuardedNode(['node_modules/.bin/sluice', 'test', 'cases'], { cwd, env });
      expect({ ...(await run.exited), tail: run.tail }).toMatchObject({
        code: 0,
        tail: expect.stringContaining('PASS cases/one-meter'),
      });
    });

    it('has types that catch mistakes, even by the oldest way of resolving modules', async () => {
      const lines = [
        "import { SluiceModule } from 'sluice';",
        "SluiceModule.forRoot({ settings: { TIME_ZONE: 'UTC' }, map: ({ data }) => data });",
        '// @ts-expect-error',
        "SluiceModule.forRoot({ settings: { TIMEZONE: 'UTC' } });",
        '// @ts-expect-error',
        'SluiceModule.forRoot({ map: ({ bytes }) => ({ usage: bytes.length }) });',
      ];
      writeFileSync(join(cwd, 'mistakes.ts'), lines.join('\n'));
      const options = '--noEmit --strict --skipLibCheck --module commonjs --target es2023';
      expect(await tsc('mistakes.ts', ...options.split(' '))).toBe('');
    });
  });
});

test(
  'npm install from a git URL builds it, and it runs',
  async () => {
    const cwd = await copyOfSources();
    const author = [
      '-c',
      'user.name=Test',
      '-c',
      'user.email=test@localhost',
      '-c',
      'commit.gpgsign=false',
    ];
    await succeed('git', ['init', '--quiet'], { cwd });
    await succeed('git', ['add', '--all'], { cwd });
    await succeed('git', [...author, 'commit', '--quiet', '--message', 'Sources'], { cwd });

    const project = tempDir('project');
    writeFileSync(join(project, 'package.json'), '{ "private": true }');
    const nest = ['common', 'core', 'platform-express'].map((name) => `@nestjs/${name}@11`);
    const source = `git+${pathToFileURL(cwd).href}`;
    await succeed('npm', ['install', source, ...nest], { cwd: project, env: NPM });
    const rig = await newRig();
    const worker = await rig.startWorker(
      {},
      { program: join(project, 'node_modules/.bin/sluice-worker') },
    );
    await expectMainJob(rig, worker, join(project, 'node_modules/.bin/sluice'));
  },
  INSTALL_TIMEOUT_MS,
);
