import { cpus, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { Argument, Command } from 'commander';
import { startInfluxd } from '../../test/support';
import { findTelegraf } from '../../test/support/telegraf';
import { Figures } from './figures';
import { rewrite, rewriteChart } from './page';
import { Trial } from './trial';
import { run, wholeNumber } from './usage';
import type { Workload } from './workload';
import { backlog, emulatorBacklog } from './workloads/backlog';
import { burst } from './workloads/burst';
import { commands } from './workloads/commands';
import { disk } from './workloads/disk';
import { fleet } from './workloads/fleet';
import { backfill } from './workloads/full-speed';
import { growth } from './workloads/growth';
import { idle } from './workloads/idle';
import { journal } from './workloads/journal';
import { besideManySeries, besideRegisters } from './workloads/live-first';
import { mapping } from './workloads/mapping';
import { features, workers } from './workloads/minute-by-minute';
import { queries } from './workloads/queries';
import { distant, latencyTarget } from './workloads/rate';
import { replay } from './workloads/replay';
import { steady, steadyInflux } from './workloads/steady';
import { telegrafBackfill, telegrafLive, telegrafOutage } from './workloads/telegraf';

const WORKLOADS: Record<string, Workload> = {
  idle,
  'backfill-readings': backfill,
  burst,
  distant,
  'latency-target': latencyTarget,
  'beside-registers': besideRegisters,
  'beside-many-series': besideManySeries,
  features,
  workers,
  disk,
  journal,
  mapping,
  queries,
  commands,
  replay,
  growth,
  fleet,
  steady,
  'steady-influx': steadyInflux,
  backlog,
  'emulator-backlog': emulatorBacklog,
  'telegraf-live': telegrafLive,
  'telegraf-backfill': telegrafBackfill,
  'telegraf-outage': telegrafOutage,
};

/** Left out unless named, which keeps a default run under a quarter of an hour. */
const ON_REQUEST = [
  'distant',
  'beside-registers',
  'beside-many-series',
  'latency-target',
  'features',
  'journal',
  'growth',
  'fleet',
  'steady-influx',
  'workers',
  'emulator-backlog',
];

const needsTelegraf = (name: string): boolean => name.startsWith('telegraf-');

interface Options {
  readonly runs?: number;
  readonly meters?: number;
  readonly against?: string;
  readonly write?: true;
  readonly profile?: string;
}

async function machine(): Promise<string> {
  const influx = await startInfluxd({ own: true });
  const { headers } = await fetch(`${influx.url}/ping`).finally(() => influx.stop());
  return (
    `Measured on ${cpus().length} cores (${cpus()[0].model}) with ` +
    `${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node} and ` +
    `InfluxDB ${String(headers.get('x-influxdb-version'))}.`
  );
}

async function measure(name: string, { runs, meters, write }: Options): Promise<void> {
  const startMs = performance.now();
  const figures = new Figures();
  const drawChart = write ? rewriteChart : () => undefined;
  await WORKLOADS[name]({ runs: runs ?? 3, longRuns: runs ?? 1, meters, figures, drawChart });
  const seconds = Math.round((performance.now() - startMs) / 1000);
  console.log(`\n${name} (${seconds} s, stored result checked)\n\n${figures.table()}`);
  if (write) rewrite(name, figures.table({ targets: false }));
}

const command = new Command('npm run bench --')
  .description(
    'Measures the built worker at its default settings, and its baselines. docs/design/performance.md has the method.',
  )
  .addArgument(
    new Argument('[workload...]', `by default, all but ${ON_REQUEST.join(', ')}`).choices(
      Object.keys(WORKLOADS),
    ),
  )
  .option('--runs <n>', 'runs of each (default: 3, and 1 of the long ones)', wholeNumber)
  .option('--meters <n>', 'another size for fleet, telegraf-live or telegraf-backfill', wholeNumber)
  .option(
    '--against <folder>',
    'an earlier, built checkout for telegraf-* and disk to compare with',
  )
  .option('--write', 'put the figures in docs/design/performance.md, and redraw its chart')
  .option('--profile <folder>', "keep CPU profiles: each worker's, and InfluxDB's in steady")
  .addHelpText(
    'after',
    '\nThe telegraf-* workloads need TEST_TELEGRAF, the path of its binary.\n\nExample:\n  npm run bench -- steady burst --runs 5',
  );

run(command, async () => {
  const options = command.opts<Options>();
  const usual = Object.keys(WORKLOADS).filter((name) => !ON_REQUEST.includes(name));
  let names = command.args.length > 0 ? command.args : usual;
  if (names.some(needsTelegraf) && !findTelegraf()) {
    const remedy =
      "Set TEST_TELEGRAF to the path of Telegraf's binary for the telegraf-* workloads.";
    if (command.args.length > 0) command.error(remedy);
    console.log(`Telegraf is left out. ${remedy}`);
    names = names.filter((name) => !needsTelegraf(name));
  }
  Trial.profileDir = options.profile && resolve(options.profile);
  Trial.earlierDir = options.against && resolve(options.against);
  const description = await machine();
  console.log(`${description} Pub/Sub is the stand-in.`);
  if (options.write) rewrite('machine', description);

  const inTurn = async (): Promise<void> => {
    for (const name of names) if (name !== 'idle') await measure(name, options);
  };
  // The idle worker takes minutes to watch and disturbs nothing, so it runs beside the others.
  await Promise.all([inTurn(), names.includes('idle') && measure('idle', options)]);
  return true;
});
