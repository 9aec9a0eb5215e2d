import { setTimeout as sleep } from 'node:timers/promises';
import type { Env } from '../../../test/support';
import type { Figures } from '../figures';
import {
  flappingRegister,
  lateDips,
  manyRegisters,
  manySeries,
  type Shape,
  WITH_REGISTER,
} from '../shapes';
import { idOf, liveBlock, liveBody, thisMinute } from '../traffic';
import { Trial } from '../trial';
import type { Workload } from '../workload';

const PROBE_PAUSE_MS = 300;
const HEALTH_PAUSE_MS = 50;
const REGISTERS: Env = { USAGE_FIELDS: WITH_REGISTER, ROLLUP_INTERVALS: '5m,1h,1d' };

interface Case {
  readonly name: string;
  readonly shape: () => Shape;
  readonly env: Env;
  readonly liveSeconds: number;
}

const REGISTER_CASES: readonly Case[] = [
  { name: '20,000 registers', shape: () => manyRegisters(20_000), env: REGISTERS, liveSeconds: 3 },
  { name: '300 late dips', shape: () => lateDips(300), env: REGISTERS, liveSeconds: 3 },
  { name: 'A flapping month', shape: () => flappingRegister(30), env: REGISTERS, liveSeconds: 3 },
];

const MANY_SERIES: Case = {
  name: '3 × 200,000 series',
  shape: () => manySeries(3, 200_000),
  env: {},
  liveSeconds: 5,
};

/** Repeats a step until `isDone`, and gives the longest that it took, in seconds. */
async function slowest(
  isDone: () => boolean,
  pauseMs: number,
  step: () => Promise<unknown>,
): Promise<number> {
  let longestMs = 0;
  do {
    const startMs = performance.now();
    await step();
    longestMs = Math.max(longestMs, performance.now() - startMs);
    await sleep(pauseMs);
  } while (!isDone());
  return longestMs / 1000;
}

async function measure(trial: Trial, each: Case, figures: Figures): Promise<void> {
  const { rig } = trial;
  const { name, liveSeconds } = each;
  const shape = each.shape();
  await trial.start();
  await shape.prepare?.(rig);

  const live = liveBlock(1, 1);
  let meter = 0;
  const probe = (): Promise<unknown> => {
    trial.publish(liveBody(live, ++meter, thisMinute()));
    const statement = `SELECT usage FROM usage_5m WHERE device_id = '${idOf(live, meter)}'`;
    const isRolledUp = async (): Promise<boolean> => (await rig.query(statement)).length > 0;
    return trial.worker.until(isRolledUp, { what: 'a live rollup', intervalMs: 100 });
  };
  await probe();

  const startMs = performance.now();
  shape.publish(rig);
  const isStored = (): boolean => rig.subscription.backlog === 0;
  const [liveLag, healthLag] = await Promise.all([
    slowest(isStored, PROBE_PAUSE_MS, probe),
    slowest(isStored, HEALTH_PAUSE_MS, () => trial.worker.get('/healthz')),
  ]);
  figures.add(`${name}: the slowest live rollup`, liveLag, 's', { atMost: liveSeconds });
  figures.add(`${name}: the slowest /healthz`, healthLag, 's', { atMost: 0.5 });
  figures.add(`${name}: all is stored in`, (performance.now() - startMs) / 1000, 's');
  figures.add(`${name}: peak RSS`, trial.peakRssMib, 'MiB');
  await shape.check(rig);
}

/** Times live readings and health checks beside the shapes of backfill that cost the most. */
const beside =
  (cases: readonly Case[]): Workload =>
  async ({ longRuns, figures }) => {
    for (let run = 0; run < longRuns; run++) {
      for (const each of cases) {
        await Trial.of('Sluice', { env: each.env }, (trial) => measure(trial, each, figures));
      }
    }
  };

export const besideRegisters = beside(REGISTER_CASES);
export const besideManySeries = beside([MANY_SERIES]);
