// Runs the README and the guides as a reader would. CONTRIBUTING.md describes how a page is marked.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from '@swc/core';
import { freshName, type Rig, ROOT, runShell, until, type Worker } from '../../support';
import { useRigs } from '../../support/suite';

interface Block {
  readonly language: string;
  readonly text: string;
  /** The comment just above it. */
  readonly mark: string;
}

function blocksOf(page: string): Block[] {
  const blocks = readFileSync(join(ROOT, page), 'utf8').matchAll(
    /(?:^<!-- (.+) -->\n\n)?^```(\w+)\n([^]*?)^```$/gm,
  );
  return [...blocks].map(([, mark = '', language, text]) => ({ mark, language, text }));
}

/** The output that the block after a command shows. A page lays JSON out, which is sent as one line. */
function shownIn(block: Block | undefined): string {
  if (block?.mark === 'output') return JSON.stringify(JSON.parse(block.text));
  return block?.language === 'text' ? block.text : '…';
}

/** Spaces that line up columns do not count. */
const squeezed = (text: string) => text.replace(/ +/g, ' ').replace(/ $/gm, '').trim();

/** `…` stands for any lines where it is a line of its own, and otherwise for a part of its line. */
function fits(printed: string, shown: string): boolean {
  const pattern = `${squeezed(shown)}\n`
    .replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')
    .replace(/^…\n/gm, '(?:.*\n)*')
    .replaceAll('…', '.*');
  return RegExp(`^${pattern}$`).test(`${squeezed(printed)}\n`);
}

/** One folder and one installation. Only the addresses and the database's name are not the page's. */
class Reader {
  private readonly database = freshName('test');
  private worker: Worker | undefined;

  constructor(private readonly rig: Rig) {
    symlinkSync(join(ROOT, 'examples'), join(rig.cwd, 'examples'));
  }

  private get env() {
    return { ...this.rig.env, PUBSUB_SUBSCRIPTION: undefined, INFLUXDB_BUCKET: this.database };
  }

  async follow(blocks: readonly Block[]): Promise<void> {
    for (const [index, { language, text, mark }] of blocks.entries()) {
      if (mark.startsWith('file: ')) writeFileSync(join(this.rig.cwd, mark.slice(6)), text);
      if (language !== 'sh' || mark === 'not run') continue;
      if (mark === 'stop the worker') await this.worker?.stop();

      const [commands, afterWorker] = text.split(/^sluice-worker\n/m) as [string, string?];
      const shown = shownIn(blocks.at(index + 1));
      const deadline = Date.now() + (mark === 'repeat until it matches' ? 20_000 : 0);
      let printed = await this.run(commands);
      while (!fits(printed, shown) && Date.now() < deadline) printed = await this.run(commands);
      if (!fits(printed, shown)) expect(commands + printed).toBe(commands + shown);

      if (afterWorker !== undefined) this.worker = await this.rig.startWorker(this.env);
      if (commands.includes('sluice replay')) await this.allStored();
    }
  }

  private async run(commands: string): Promise<string> {
    const addresses = [
      ['http://127.0.0.1:9464', this.worker?.url ?? 'http://127.0.0.1:0'],
      ['http://localhost:8086', String(this.rig.env.INFLUXDB_URL)],
    ];
    let script = commands.replaceAll('=meters', `=${this.database}`);
    for (const [inPage, real] of addresses) script = script.replaceAll(inPage, real);
    const { code, output } = await runShell(script, { cwd: this.rig.cwd, env: this.env });
    if (code !== 0) throw new Error(`${commands}exited with ${code}:\n${output}`);
    let printed = output
      .replaceAll(this.database, 'meters')
      .replaceAll(this.rig.pubsub.projectId, 'my-project');
    for (const [inPage, real] of addresses) printed = printed.replaceAll(real, inPage);
    return printed;
  }

  private async allStored(): Promise<void> {
    const names = ['usage-sluice', 'usage-sluice-spillway'];
    await until(() => names.every((name) => this.rig.standIn.subscription(name).backlog === 0));
  }
}

const guide = (name: string) => blocksOf(`docs/guides/${name}.md`);
const quickStart = blocksOf('README.md');
const retention = guide('retention');
const existingInstallation = retention.findIndex(({ mark }) => mark === 'stop the worker');

const newRig = useRigs({ proxy: false });

// The guide to taking over has a suite of its own, which needs an old worker beside it.
it('prints what the README and the guides show, when they are followed in order', async () => {
  const reader = new Reader(await newRig());
  await reader.follow(quickStart);
  for (const name of [
    'install',
    'send-readings',
    're-collection',
    'query',
    'billing',
    'production',
  ]) {
    await reader.follow(guide(name));
  }
  await reader.follow(retention.slice(existingInstallation));
}, 240_000);

it('sets up a new installation whose minutes expire, as its guide shows', async () => {
  const reader = new Reader(await newRig());
  await reader.follow(quickStart.filter(({ mark }) => mark === 'file: .env'));
  await reader.follow(retention.slice(0, existingInstallation));
});

it('gives the use of each day by the InfluxQL of the guide, for a sum and a register', async () => {
  const rig = await newRig({ env: { USAGE_FIELDS: 'usage:sum,energy:register' } });
  await rig.publish({
    deviceId: 'meter-0',
    readings: [
      { timestamp: '2025-09-01T00:00+02:00', usage: 1, energy: 5000 },
      { timestamp: '2025-09-01T12:00+02:00', usage: 2, energy: 5001 },
      { timestamp: '2025-09-02T00:00+02:00', usage: 4, energy: 5003 },
      { timestamp: '2025-09-02T12:00+02:00', usage: null, energy: 5007 },
    ],
  });
  await rig.startWorker();
  await rig.allAcked();

  // Grafana fills in its variables like this.
  const week = "time >= '2025-08-31T22:00:00Z' AND time < '2025-09-07T22:00:00Z'";
  const queries = guide('query')
    .filter(({ language }) => language === 'sql')
    .map(({ text }) =>
      text.replace('$device', 'meter-0').replace('$timeFilter', week).replace('$__interval', '1d'),
    );
  expect(queries).toHaveLength(3);
  for (const query of queries) {
    const days = (await rig.query(query)).map(({ sum }) => sum ?? null);
    expect(days).toEqual([3, 4, null, null, null, null, null]);
  }
});

it('runs the application of the guide to NestJS, and prints what the guide shows', async () => {
  const [application, shown] = guide('nestjs');
  const rig = await newRig();
  const { code } = transformSync(application.text, {
    jsc: { target: 'es2022', parser: { syntax: 'typescript', decorators: true } },
    module: { type: 'commonjs' },
  });
  const program = join(rig.cwd, 'main.js');
  writeFileSync(program, code);
  mkdirSync(join(rig.cwd, 'node_modules'));
  symlinkSync(ROOT, join(rig.cwd, 'node_modules/sluice'));
  const app = await rig.spawnWorker({ NODE_PATH: join(ROOT, 'node_modules') }, { program });
  await rig.feed.publish(Buffer.from('6863b1a000fa', 'hex'), { id: 'meter-1' });
  await app.until(() => app.tail.includes(' used '));
  expect(app.tail).toContain(shown.text.trim());
});
