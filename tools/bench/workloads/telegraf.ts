import { setTimeout as sleep } from 'node:timers/promises';
import { compare, type Query } from '../check';
import type { Target } from '../figures';
import { type Block, DAY, dayBody, pastBlock, pointsOf, thisMinute } from '../traffic';
import { type Cost, type Subject, Trial, type TrialOptions, UNLIMITED } from '../trial';
import type { Context, Workload } from '../workload';

const LIVE_METERS = 20_000;
const BACKFILL = { warmUpMeters: 50, meters: 250 };
const OUTAGE = { meters: 5000, seconds: 5 };
const WINDOW_MINUTES = 5;

interface Scenario extends Pick<TrialOptions, 'env' | 'proxy'> {
  /** This starts the label of each figure. */
  readonly label?: string;
  readonly cpuTarget?: Target;
  readonly block: () => Block;
  /** Moves the block's points, and gives the cost if the same process did all of it. */
  readonly run: (trial: Trial, block: Block) => Promise<Cost | undefined>;
}

const windowOf = (minute: number): number => minute - (minute % WINDOW_MINUTES);

/**
 * Telegraf sums what arrives while a window is open by its own clock. So that its sums can be
 * right, live readings are those of the window that is open now.
 */
const openWindow = (meters: number) => (): Block => ({
  prefix: 'meter',
  meters,
  firstMinute: windowOf(thisMinute()),
  minutes: WINDOW_MINUTES,
});

/** Presents Telegraf's points under Sluice's names, and dates each sum by its window's start. */
export function withSluiceNames(query: Query): Query {
  return async (statement) => {
    const rows = await query(statement.replaceAll('device_id', 'deviceId'));
    return rows.map(({ deviceId: device_id, time, usage_sum, usage_count, ...minute }) => {
      if (!statement.includes('usage_5m')) return { ...minute, device_id, time };
      // Telegraf dates a sum when it sends it: at the window's end, or earlier if it is stopped.
      const start = windowOf(Math.floor((time - 1) / 60)) * 60;
      return { device_id, time: start, usage: usage_sum, samples: usage_count };
    });
  };
}

/** Runs one subject through a scenario, and compares every stored point with what was sent. */
async function measure(
  subject: Subject,
  scenario: Scenario,
  context: Context,
): Promise<Cost | undefined> {
  const { label = '', proxy } = scenario;
  const env = { ...UNLIMITED, ...scenario.env };
  const outcome = await Trial.of(subject, { env, proxy }, async (trial) => {
    trial.rig.proxy.recording = false;
    const [window, block] = [windowOf(thisMinute()), scenario.block()];
    await trial.start();
    const cost = await scenario.run(trial, block);
    const { peakRssMib } = trial;
    // Telegraf writes the open window's sums as it stops.
    await trial.stop('SIGTERM');
    const closedEarly = block.firstMinute === window && windowOf(thisMinute()) !== window;
    if (subject === 'Telegraf' && closedEarly) return undefined;

    const stored: Query = (statement) => trial.rig.query(statement);
    const query = subject === 'Telegraf' ? withSluiceNames(stored) : stored;
    const meters = Array.from({ length: block.meters }, (_, meter) => meter);
    const minutes = await compare(query, block, meters, '1m');
    const sums = await compare(query, block, meters, '5m');
    return { cost, peakRssMib, minutes, sums, points: pointsOf(block) };
  });
  // The window closed during the run, which made readings late through no fault of Telegraf's.
  if (!outcome) return measure(subject, scenario, context);

  const { cost, peakRssMib, minutes, sums, points } = outcome;
  const add = (name: string, value: number, unit: string, target?: Target): void =>
    context.figures.add(`${label}${subject}: ${name}`, value, unit, target);
  if (cost) {
    add('CPU', cost.workerMicros, 'µs');
    add('peak RSS', peakRssMib, 'MiB');
    add("InfluxDB's CPU", cost.influxMicros, 'µs');
  }
  const [lost, wrong] = [minutes.lost + minutes.wrong, sums.lost + sums.wrong];
  if (subject !== 'Telegraf' && lost + wrong > 0) {
    throw new Error(`${subject} has ${lost} points and ${wrong} sums that are wrong or missing`);
  }
  if (subject === 'earlier build') return cost;
  add('points lost', (100 * lost) / points, '%');
  add('wrong sums', (100 * wrong * WINDOW_MINUTES) / points, '%');
  return cost;
}

/** Measures the two in turn, so that each ratio is of neighbours in time. */
async function sideBySide(context: Context, runs: number, scenario: Scenario): Promise<void> {
  for (let run = 0; run < runs; run++) {
    const sluice = await measure('Sluice', scenario, context);
    const telegraf = await measure('Telegraf', scenario, context);
    if (!sluice || !telegraf) continue;
    const label = `${scenario.label ?? ''}Sluice's CPU against Telegraf's`;
    const ratio = sluice.workerMicros / telegraf.workerMicros;
    context.figures.add(label, ratio, '×', scenario.cpuTarget);
    if (scenario.cpuTarget) await otherBaselines(context, scenario, sluice);
  }
}

/** Adds the floor, which stores nothing, and the earlier build if there is one. */
async function otherBaselines(context: Context, scenario: Scenario, sluice: Cost): Promise<void> {
  const { figures } = context;
  const floor = await Trial.of('floor', {}, async (trial) => {
    await trial.start();
    return scenario.run(trial, scenario.block());
  });
  if (floor) figures.add('floor: CPU', floor.workerMicros, 'µs');
  const earlier = Trial.earlierDir && (await measure('earlier build', scenario, context));
  if (!earlier) return;
  const against = 'against the earlier build with JOURNAL=1m';
  const target = { atMost: 1 };
  figures.add(`Sluice's CPU ${against}`, sluice.workerMicros / earlier.workerMicros, '×', target);
  figures.add(`InfluxDB's CPU ${against}`, sluice.influxMicros / earlier.influxMicros, '×', target);
}

/** Each message has one reading. The first minute creates the series, and is not measured. */
export const telegrafLive: Workload = (context) =>
  sideBySide(context, context.runs, {
    cpuTarget: { atMost: 0.8 },
    block: openWindow(context.meters ?? LIVE_METERS),
    async run(trial, block) {
      trial.publishLive(block, 0, 1);
      await trial.drained(block.meters);
      trial.publishLive(block, 1, block.minutes);
      return trial.cost(pointsOf(block) - block.meters, () => trial.drained(pointsOf(block)));
    },
  });

/** Each message has a meter's day as a flat array, which is the cheaper form for Telegraf. */
export const telegrafBackfill: Workload = (context) =>
  sideBySide(context, context.runs, {
    cpuTarget: { atMost: 0.25 },
    env: { SUMMED_MEASUREMENT: 'none' },
    block: () => pastBlock(context.meters ?? BACKFILL.meters),
    async run(trial, block) {
      const { warmUpMeters } = BACKFILL;
      const { meters } = block;
      const bodies = Array.from({ length: meters }, (_, meter) => dayBody(block, meter, 'flat'));
      for (const body of bodies.splice(0, warmUpMeters)) trial.publish(body);
      await trial.drained(warmUpMeters * DAY);
      for (const body of bodies) trial.publish(body);
      return trial.cost(bodies.length * DAY, () => trial.drained(pointsOf(block)));
    },
  });

/** InfluxDB cannot be reached while four minutes arrive. Then the same, with a crash meanwhile. */
export const telegrafOutage: Workload = async (context) => {
  for (const crash of [false, true]) {
    await sideBySide(context, context.longRuns, {
      label: crash ? 'With kill -9, ' : 'Outage, ',
      proxy: true,
      block: openWindow(OUTAGE.meters),
      async run(trial, block) {
        trial.publishLive(block, 0, 1);
        await trial.drained(block.meters);
        const outage = async (): Promise<void> => {
          await trial.rig.proxy.goDown();
          trial.publishLive(block, 1, block.minutes);
          await sleep(OUTAGE.seconds * 1000);
          if (crash) await trial.stop('SIGKILL');
          await trial.rig.proxy.comeBack();
          if (crash) await trial.start();
          await trial.drained(pointsOf(block));
        };
        if (!crash) return trial.cost(pointsOf(block) - block.meters, outage);
        await outage();
        return undefined;
      },
    });
  }
};
