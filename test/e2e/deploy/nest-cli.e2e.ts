import { cpSync, readdirSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { skipTypeChecks, textOf } from './deploy-rig';
import { GuardedNode, ROOT, tempDir } from '../../support';
import { useRigs } from '../../support/suite';

const NEST = require.resolve('@nestjs/cli/bin/nest.js');
const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 50 } });

/** Nest builds in a copy, because the other suites are running from dist/. */
const cwd = tempDir('nest');
beforeAll(() => {
  for (const name of [
    'apps',
    'libs',
    'status-page',
    'package.json',
    'nest-cli.json',
    'tsconfig.json',
  ]) {
    cpSync(join(ROOT, name), join(cwd, name), { recursive: true });
  }
  skipTypeChecks(cwd, { declaration: false });
  symlinkSync(realpathSync(join(ROOT, 'node_modules')), join(cwd, 'node_modules'));
});

test('nest build makes a sluice command that runs, and nest-cli.json lists every project', async () => {
  const build = new GuardedNode([NEST, 'build'], { cwd });
  expect({ ...(await build.exited), tail: build.tail }).toMatchObject({ code: 0 });

  const plan = new GuardedNode([join(cwd, 'dist/apps/cli/src/main.js'), 'plan', '--meters', '600']);
  expect({ ...(await plan.exited), tail: plan.tail }).toMatchObject({
    code: 0,
    tail: expect.stringContaining('10 points a second'),
  });
  const listed = Object.keys(JSON.parse(textOf(join(cwd, 'nest-cli.json'))).projects);
  const built = ['apps', 'libs'].flatMap((kind) => readdirSync(join(cwd, 'dist', kind)));
  expect(listed.toSorted()).toEqual(built.toSorted());
});

test('nest start runs a worker that stores a reading and stops in order on Ctrl-C', async () => {
  const rig = await newRig();
  // The worker is a child of Nest, so the loopback guard must reach it through the environment.
  const guard = JSON.stringify(require.resolve('../../support/loopback-guard.cjs'));
  const nest = await rig.spawnWorker(
    { NODE_OPTIONS: `--require ${guard}` },
    { cwd, nodeArgs: [NEST], program: 'start' },
  );
  try {
    await nest.ready(100_000);
    await rig.publish({ deviceId: 'meter', timestamp: '2024-07-01T10:00:00Z', usage: 7 });
    await rig.allAcked();
  } finally {
    // Nest puts a shell between itself and the worker, so the whole group is told, as by Ctrl-C.
    if (!nest.exit) process.kill(-nest.pid, 'SIGINT');
    await nest.exited;
  }
  expect(await rig.points('usage_5m')).toMatchObject([{ device_id: 'meter', usage: 7 }]);
  expect(nest.logs.at(-1)?.msg).toBe('Stopped');
});
