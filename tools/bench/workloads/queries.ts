import { randomUUID } from 'node:crypto';
import type { UsageAnswer } from '#usage';
import { type Rig, startSluice } from '../../../test/support';
import { type Figures, median } from '../figures';
import { cpuMicros, peakRssMib } from '../proc';
import { Trial } from '../trial';
import type { Workload } from '../workload';

const FLEET = 10_000;
const DAYS = 31;
const START_S = Date.UTC(2024, 6, 1) / 1000;
const [FROM, TO] = ['2024-07-01T00:00:00Z', '2024-08-01T00:00:00Z'];
const IN_MONTH = `time >= '${FROM}' AND time < '${TO}'`;
const WARM_UP = 30;
const ASKED = 50;
/** A month by days of this many meters is close to the most rows that HTTP gives. */
const METERS_OF_LARGEST = 3000;

const times = (length: number): number[] => Array.from({ length }, (_, index) => index);
const fleetId = (meter: number): string => `m${meter}`;

/** Writes a month as a worker would have stored it, which takes far less time. Each reading is 1. */
async function store(
  { influx, database }: Rig,
  ids: readonly string[],
  perDay: number,
): Promise<void> {
  for (const day of times(DAYS)) {
    const start = START_S + day * 86_400;
    const lines = ids.flatMap((id) => [
      ...times(perDay).map(
        (at) => `usage_1m,device_id=${id} usage=1 ${start + (at * 86_400) / perDay}`,
      ),
      `usage_1d,device_id=${id} usage=${perDay},samples=${perDay}i ${start}`,
    ]);
    await influx.write(database, lines);
  }
}

async function msOf(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

async function askWorker({ worker }: Trial, query: object, rows: number): Promise<void> {
  const body = JSON.stringify({ from: FROM, to: TO, every: '1d', ...query });
  const reply = await fetch(`${worker.url}/usage`, { method: 'POST', body });
  const answer = (await reply.json()) as UsageAnswer;
  if (
    reply.ok &&
    answer.rows.length === rows &&
    answer.rows.every((row) => row.values.usage === row.samples)
  )
    return;
  throw new Error(`/usage answered ${JSON.stringify(answer).slice(0, 500)}`);
}

async function oneMeter(trial: Trial, figures: Figures): Promise<void> {
  const { influx, database } = trial.rig;
  const q = `SELECT usage, samples FROM usage_1d WHERE device_id = 'house' AND ${IN_MONTH}`;
  const url = `${influx.url}/query?${new URLSearchParams({ db: database, q }).toString()}`;
  const headers: Record<string, string> = influx.authorization
    ? { authorization: influx.authorization }
    : {};
  const [direct, served]: number[][] = [[], []];
  for (let left = WARM_UP + ASKED; left > 0; left--) {
    direct.push(await msOf(async () => (await fetch(url, { headers })).json()));
    served.push(await msOf(() => askWorker(trial, { device: 'house' }, DAYS)));
  }
  const [directMs, servedMs] = [direct, served].map((all) => median(all.slice(WARM_UP)));
  figures.add("One meter's month by days, direct", directMs, 'ms');
  figures.add("One meter's month by days, over HTTP", servedMs, 'ms');
  figures.add('Of that, above three times the direct query', servedMs - 3 * directMs, 'ms', {
    atMost: 10,
  });
}

/** Gives the peak RSS of `sluice export --totals` for the fleet, or for some of its meters. */
async function exportTotals({ env, cwd }: Rig, some?: number): Promise<number> {
  const devices = times(some ?? 0).flatMap((meter) => ['--device', fleetId(meter)]);
  const command = startSluice(['export', '--totals', '--from', FROM, '--to', TO, ...devices], {
    env,
    cwd,
  });
  let [csv, rssMib] = ['', 0];
  command.process.stdout.on('data', (chunk: Buffer) => (csv += chunk.toString()));
  // The mark is gone from /proc once the process has ended, so the last one that was seen counts.
  const watch = setInterval(
    () => (rssMib = (!command.exit && peakRssMib(command.pid)) || rssMib),
    20,
  );
  await command.exited.finally(() => clearInterval(watch));
  const exact = csv.split('\n').filter((line) => /^m\d+,62,62,62,$/.test(line)).length;
  if (exact !== (some ?? FLEET)) throw new Error(`${exact} totals are right:\n${command.tail}`);
  return rssMib;
}

async function fleet({ rig }: Trial, figures: Figures): Promise<void> {
  const influxMsOf = async (work: () => Promise<unknown>): Promise<number> => {
    const before = cpuMicros(rig.influx.pid);
    await work();
    return (cpuMicros(rig.influx.pid) - before) / 1000;
  };
  const directMs = await influxMsOf(() =>
    rig.query(`SELECT sum(usage), sum(samples) FROM usage_1d WHERE ${IN_MONTH} GROUP BY *`),
  );
  figures.add("1,000 meters' totals: peak RSS", await exportTotals(rig, 1000), 'MiB');
  const ownMs = await influxMsOf(async () =>
    figures.add("10,000 meters' totals: peak RSS", await exportTotals(rig), 'MiB'),
  );
  figures.add("10,000 meters' totals: InfluxDB's CPU", ownMs / 1000, 's');
  figures.add('That, against a direct sum of the days', ownMs / directMs, '×', { atMost: 5 });
}

/** Sends one live reading after another while a query runs four times at once. Gives the longest delay. */
async function liveSecondsBeside(trial: Trial, query: object, rows: number): Promise<number> {
  let running = 4;
  const queries = times(running).map(() => askWorker(trial, query, rows).finally(() => running--));
  let longestMs = 0;
  const sendLive = async (): Promise<void> => {
    while (running > 0) {
      trial.publish(JSON.stringify({ deviceId: randomUUID(), timestamp: new Date(), usage: 1 }));
      longestMs = Math.max(longestMs, await msOf(() => trial.drained(0)));
    }
  };
  await Promise.all([...queries, sendLive()]);
  return longestMs / 1000;
}

async function largest(trial: Trial, figures: Figures): Promise<void> {
  const device = times(METERS_OF_LARGEST).map(fleetId);
  for (const [label, query, rows] of [
    ['3,000 meters by days', { device }, METERS_OF_LARGEST * DAYS],
    ['one meter by minutes', { device: 'house', every: '1m' }, 1440 * DAYS],
  ] as const) {
    const seconds = await liveSecondsBeside(trial, query, rows);
    figures.add(`Four queries of ${label}: longest live delay`, seconds, 's', { atMost: 3 });
    figures.add(`Four queries of ${label}: the worker's peak RSS so far`, trial.peakRssMib, 'MiB');
  }
}

/** Asks about July of a house that reports every minute, and of a fleet that reports twice a day. */
export const queries: Workload = ({ runs, figures }) =>
  Trial.of('Sluice', { env: { ROLLUP_INTERVALS: '1d' } }, async (trial) => {
    await trial.start();
    await store(trial.rig, ['house'], 1440);
    await store(trial.rig, times(FLEET).map(fleetId), 2);
    for (let run = 0; run < runs; run++) await oneMeter(trial, figures);
    for (let run = 0; run < runs; run++) await fleet(trial, figures);
    await largest(trial, figures);
  });
