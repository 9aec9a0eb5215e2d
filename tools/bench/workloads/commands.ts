import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Env, Rig } from '../../../test/support';
import type { Figures } from '../figures';
import { cpuMicros } from '../proc';
import { Trial, UNLIMITED } from '../trial';
import type { Workload } from '../workload';

const METERS = 50;
const INTERVAL_S = 900;
/** The stored readings reach a few days beyond each end of the month that is asked about. */
const [STORED_FROM_S, FROM_S, TO_S, STORED_TO_S] = [-2, 1, 32, 35].map(
  (day) => Date.UTC(2024, 6, day) / 1000,
);
const MONTH = ['--from', '2024-07-01', '--to', '2024-08-01'];
const ONE_DAY = ['--from', '2024-07-16', '--to', '2024-07-17'];
const IN_MONTH = `time >= ${FROM_S}s AND time < ${TO_S}s`;
const THREE_TIERS = { ROLLUP_INTERVALS: '5m,1h,1d' };
/** Linux counts CPU time in hundredths of a second, so a direct query is repeated for this long. */
const LEAST_MEASURED_MS = 200;
const BANDS = { bands: [{ name: 'peak', from: '11:00', to: '18:00' }, { name: 'off-peak' }] };
const REPORT_CPU = `--import=data:text/javascript,${encodeURIComponent(
  `process.on('exit', () => console.error(JSON.stringify(process.cpuUsage())))`,
)}`;

interface Fleet {
  readonly label: string;
  readonly fn: 'sum' | 'register';
  /** The share of the readings that never arrive. */
  readonly lost: number;
}

const FLEETS: readonly Fleet[] = [
  { label: 'Sums', fn: 'sum', lost: 0 },
  { label: 'Registers', fn: 'register', lost: 0 },
  { label: 'Lossy sums', fn: 'sum', lost: 0.03 },
];

/** Writes the journal, the minutes and the rollups as a worker would, and gives the month's total. */
async function store({ influx, database }: Rig, { fn, lost }: Fleet): Promise<number> {
  let [seed, total] = [1, 0];
  const random = (): number => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  for (let meter = 0; meter < METERS; meter++) {
    const lines: string[] = [];
    const add = (measurement: string, fields: string, time: number): number =>
      lines.push(`usage_${measurement},device_id=m${meter} ${fields} ${time}`);
    for (let time = STORED_FROM_S, dial = 1000; time < STORED_TO_S; time += INTERVAL_S) {
      const use = Math.ceil(random() * 400);
      if (random() < lost) continue;
      const value = fn === 'sum' ? use : dial;
      add('journal', `usage=${value}`, time);
      add('1m', `usage=${value}`, time);
      add('5m', `usage=${fn === 'sum' ? use : 0},samples=1i`, time);
      dial += use;
      // A register's step is booked in the minute before the next reading.
      if (fn === 'register' && time + INTERVAL_S < STORED_TO_S)
        add('5m', `usage=${use},samples=0i`, time + INTERVAL_S - 300);
      if (time >= FROM_S && time < TO_S) total += use;
    }
    await influx.write(database, lines);
  }
  return total;
}

interface Cost {
  readonly influxMs: number;
  readonly ownMs: number;
  readonly stdout: string;
}

async function costOf(rig: Rig, args: readonly string[], env?: Env): Promise<Cost> {
  const before = cpuMicros(rig.influx.pid);
  const { code, stdout, stderr } = await rig.sluice(args, {
    env: { ...env, NODE_OPTIONS: REPORT_CPU },
  });
  const influxMs = (cpuMicros(rig.influx.pid) - before) / 1000;
  if (code !== 0) throw new Error(`sluice ${args.join(' ')}: ${stdout.slice(0, 2000)}${stderr}`);
  const { user, system } = JSON.parse(stderr.trim().split('\n').at(-1) ?? '') as NodeJS.CpuUsage;
  return { influxMs, ownMs: (user + system) / 1000, stdout };
}

async function directMs(rig: Rig, statement: string): Promise<number> {
  const before = cpuMicros(rig.influx.pid);
  for (let count = 1; ; count++) {
    await rig.query(statement);
    const spentMs = (cpuMicros(rig.influx.pid) - before) / 1000;
    if (spentMs >= LEAST_MEASURED_MS) return spentMs / count;
  }
}

/** Adds InfluxDB's CPU for a command, and its ratio to that for a direct query. */
function addRatio(
  figures: Figures,
  label: string,
  own: Cost,
  baseMs: number,
  atMost: number,
): void {
  figures.add(`${label}: InfluxDB's CPU`, own.influxMs, 'ms');
  figures.add(`${label}: against the direct query`, own.influxMs / baseMs, '×', { atMost });
}

async function measureFleet(trial: Trial, fleet: Fleet, figures: Figures): Promise<void> {
  const { rig } = trial;
  // A worker records the settings, which a migration starts from.
  await trial.start();
  figures.add("A worker's start: CPU", cpuMicros(trial.worker.pid) / 1000, 'ms');
  await trial.stop('SIGTERM');
  const expected = await store(rig, fleet);

  const totals = async (label: string, top: string, env?: Env): Promise<void> => {
    const sum = `SELECT sum(usage), sum(samples) FROM usage_${top} WHERE ${IN_MONTH} GROUP BY *`;
    const baseMs = await directMs(rig, sum);
    const own = await costOf(rig, ['export', '--totals', ...MONTH], env);
    const rows = own.stdout.trim().split('\n').slice(1);
    const found = rows.reduce((all, row) => all + Number(row.split(',')[1]), 0);
    if (found !== expected) throw new Error(`The totals give ${found}, not ${expected}`);
    addRatio(figures, `${fleet.label}, totals from ${label}`, own, baseMs, 5);
  };
  const readMs = (where: string): Promise<number> =>
    directMs(rig, `SELECT usage FROM usage_1m WHERE ${where} GROUP BY *`);

  await totals('5m', '5m');
  if (fleet.lost > 0) await measureGrowth(rig, figures);
  else {
    const monthMs = await readMs(IN_MONTH);
    const month = await costOf(rig, ['verify', ...MONTH]);
    addRatio(figures, `${fleet.label}, verify of the month`, month, monthMs, 5);
    const day = await costOf(rig, ['verify', ...ONE_DAY]);
    figures.add(`${fleet.label}, verify of one day: InfluxDB's CPU`, day.influxMs, 'ms');
  }
  const allMs = await readMs(`time >= ${STORED_FROM_S}s`);
  const migration = await costOf(rig, ['migrate', '--yes'], THREE_TIERS);
  addRatio(figures, `${fleet.label}, migrate to three tiers`, migration, allMs, 8);
  await totals('three tiers', '1d', THREE_TIERS);
}

/** Times each kind of export for a tenth of the meters and for all, less the program's start. */
async function measureGrowth(rig: Rig, figures: Figures): Promise<void> {
  const start = await costOf(rig, ['export', '--help']);
  figures.add("A command's start: CPU", start.ownMs, 'ms');
  const bands = join(rig.cwd, 'bands.json');
  writeFileSync(bands, JSON.stringify(BANDS));
  const tenth = Array.from({ length: METERS / 10 }, (_, meter) => ['--device', `m${meter}`]).flat();
  for (const [label, flags] of Object.entries({
    Totals: ['--totals'],
    'Plain export': [],
    Gaps: ['--gaps'],
    Bands: ['--totals', '--bands', bands],
    Peaks: ['--totals', '--peak', '15m'],
  })) {
    const cpuMsOf = async (devices: readonly string[]): Promise<number> => {
      const { ownMs, influxMs } = await costOf(rig, ['export', ...MONTH, ...flags, ...devices]);
      return ownMs - start.ownMs + influxMs;
    };
    const [fewMs, allMs] = [await cpuMsOf(tenth), await cpuMsOf([])];
    figures.add(`${label}: CPU of the command and InfluxDB`, allMs, 'ms');
    figures.add(`${label}: against a tenth of the meters`, allMs / fewMs, '×', { atMost: 10 });
  }
}

/** Runs the commands over a month of three fleets that report every quarter of an hour. */
export const commands: Workload = async ({ runs, figures }) => {
  for (let run = 0; run < runs; run++) {
    for (const fleet of FLEETS) {
      const env = { ...UNLIMITED, USAGE_FIELDS: `usage:${fleet.fn}` };
      await Trial.of('Sluice', { env }, (trial) => measureFleet(trial, fleet, figures));
    }
  }
};
