import { setTimeout as sleep } from 'node:timers/promises';
import { anyRequest, anyWrite, faults } from '../../../test/support';
import { percentile } from '../figures';
import { type Block, DAY, dayBody, pastBlock, pointsOf } from '../traffic';
import { Trial } from '../trial';
import type { Workload } from '../workload';

const RATE = 'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE';
const SPAN_SECONDS = 10;
const SLOW = { pointsPerSecond: 2000, targetMs: 200 };
const DASHBOARD = { panels: 6, targetMs: 60, leakRate: 40_000 };

/** Publishes a backlog, watches it for a while, and then checks all of it without the faults. */
async function withBacklog(trial: Trial, block: Block, watch: () => Promise<void>): Promise<void> {
  for (let day = 0; day < block.minutes / DAY; day++) {
    for (let meter = 0; meter < block.meters; meter++) {
      trial.publish(dayBody(block, meter, 'readings', day));
    }
  }
  await watch();
  trial.rig.proxy.releaseAll();
  await trial.drained(pointsOf(block));
  await trial.check(block);
}

/** The readings written a second, over the coming span. */
async function sendingRate({ rig }: Trial): Promise<number> {
  const [before, startMs] = [rig.proxy.count('usage_journal'), performance.now()];
  await sleep(SPAN_SECONDS * 1000);
  return (rig.proxy.count('usage_journal') - before) / ((performance.now() - startMs) / 1000);
}

/** Times every write, after any wait that `delayMs` gives for its number of lines. */
function timeWrites({ rig }: Trial, delayMs: (lines: number) => number = () => 0): number[] {
  const times: number[] = [];
  rig.proxy.on(anyWrite, async ({ request, forward }) => {
    const waitMs = delayMs(request.lines.length);
    if (waitMs > 0) await sleep(waitMs);
    const reply = await forward();
    times.push(performance.now() - request.atMs);
    return reply;
  });
  return times;
}

export const distant: Workload = async ({ longRuns, figures }) => {
  for (let run = 0; run < longRuns; run++) {
    for (const requestMs of [200, 1000]) {
      await Trial.of('Sluice', { proxy: true }, async (trial) => {
        await trial.start();
        trial.rig.proxy.on(anyRequest, faults.delay(requestMs));
        await withBacklog(trial, pastBlock(20, 4), async () => {
          await sleep(8000);
          const label = `Points a second at ${requestMs} ms a request`;
          figures.add(label, await sendingRate(trial), '', { atLeast: 4500 });
        });
      });
    }
  }
};

const slowServer: Workload = ({ figures }) => {
  const env = { [RATE]: 20_000, INFLUXDB_TARGET_LATENCY_MS: SLOW.targetMs };
  return Trial.of('Sluice', { env, proxy: true }, async (trial) => {
    await trial.start();
    let freeAtMs = 0;
    const times = timeWrites(trial, (lines) => {
      freeAtMs = Math.max(freeAtMs, performance.now()) + (lines / SLOW.pointsPerSecond) * 1000;
      return freeAtMs - performance.now();
    });
    await withBacklog(trial, pastBlock(50), async () => {
      await sleep(20_000);
      times.length = 0;
      const atLeast = Math.ceil((SLOW.pointsPerSecond * 2) / 3);
      figures.add('Slow server: points a second', await sendingRate(trial), '', { atLeast });
      figures.add('Slow server: write p90', percentile(times, 90), 'ms', {
        atMost: 2 * SLOW.targetMs,
      });
    });
  });
};

/** Runs `work` while some panels each repeat a heavy query. */
async function underDashboard({ rig }: Trial, work: () => Promise<void>): Promise<void> {
  let done = false;
  const panel = async (): Promise<void> => {
    while (!done) await rig.query('SELECT percentile(usage, 95) FROM usage_5m GROUP BY *');
  };
  const panels = Array.from({ length: DASHBOARD.panels }, panel);
  await Promise.all([...panels, work().finally(() => (done = true))]);
}

const dashboard: Workload = async ({ figures }) => {
  for (const targetMs of [undefined, DASHBOARD.targetMs]) {
    const env = { [RATE]: DASHBOARD.leakRate, INFLUXDB_TARGET_LATENCY_MS: targetMs };
    await Trial.of('Sluice', { env, proxy: true }, async (trial) => {
      await trial.start();
      const times = timeWrites(trial);
      const measure = async (phase: string): Promise<void> => {
        await sleep(3000);
        times.length = 0;
        const label = `${targetMs ? 'Target' : 'No target'}, ${phase}`;
        figures.add(`${label}: points a second`, await sendingRate(trial), '');
        figures.add(`${label}: write p90`, percentile(times, 90), 'ms');
      };
      await withBacklog(trial, pastBlock(1150), async () => {
        await sleep(SPAN_SECONDS * 1000);
        await underDashboard(trial, () => measure('dashboard on'));
        await measure('then off');
      });
    });
  }
};

export const latencyTarget: Workload = async (context) => {
  for (let run = 0; run < context.longRuns; run++) {
    await slowServer(context);
    await dashboard(context);
  }
};
