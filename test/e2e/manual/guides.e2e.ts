// Runs the README and the guides as a reader would. CONTRIBUTING.md describes how a page is marked.
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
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
      const shown = blocks.at(index + 1)?.language === 'text' ? blocks[index + 1].text : '…';
      const deadline = Date.now() + (mark === 'repeat until it matches' ? 20_000 : 0);
      let printed = await this.run(commands);
      while (!fits(printed, shown) && Date.now() < deadline) printed = await this.run(commands);
      if (process.env.DUMP) require('node:fs').appendFileSync('/tmp/manual/dump', `$ ${commands}${printed}\n`); else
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
    if (code !== 0 && !process.env.DUMP) throw new Error(`${commands}exited with ${code}:\n${output}`);
    let printed = output
      .replaceAll(this.database, 'meters')
      .replaceAll(this.rig.pubsub.projectId, 'my-project');
    for (const [inPage, real] of addresses) printed = printed.replaceAll(real, inPage);
    return code ? `${printed}EXIT ${code}` : printed;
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
  for (const name of ['install', 'send-readings', 're-collection', 'billing', 'production']) {
    await reader.follow(guide(name));
  }
  await reader.follow(retention.slice(existingInstallation));
}, 240_000);

it('sets up a new installation whose minutes expire, as its guide shows', async () => {
  const reader = new Reader(await newRig());
  await reader.follow(quickStart.filter(({ mark }) => mark === 'file: .env'));
  await reader.follow(retention.slice(0, existingInstallation));
});
