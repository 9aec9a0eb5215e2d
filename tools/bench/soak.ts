import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { Rig, type Worker } from '../../test/support';
import { compare } from './check';
import { Figures, median } from './figures';
import { rewrite } from './page';
import { peakRssMib } from './proc';
import { flappingRegister, lateDips, manyRegisters, manySeries, WITH_REGISTER } from './shapes';
import { FAULT_SETTINGS, FAULTS } from './soak-faults';
import { type Block, DAY, dayBody, liveBody, pastBlock, pointsOf, thisMinute } from './traffic';
import { run, wholeNumber } from './usage';

const LIVE_METERS = 12_000;
/** Each minute re-collects one more day of these meters. */
const PAST_METERS = 60;
const FAULT_EVERY_MS = 30_000;
const FLAT_WITHIN_PERCENT = 5;
/** The default of a dead-letter policy, and the fewest that one may allow. */
const MAX_ATTEMPTS = 5;
const SETTINGS = { ...FAULT_SETTINGS, USAGE_FIELDS: WITH_REGISTER, STANDBY: 'true' };
const TAKES_OVER = /^Taking messages/;
/** This is between the first two faults, so the standby's heap is the one that is watched throughout. */
const KILL_AFTER_MS = 15_000;
const TAKEOVER_SECONDS = 15;

/** In real time: each second, a sixtieth of the live meters report and one meter sends a day. */
async function publish({ standIn, feed }: Rig, live: Block, past: Block): Promise<void> {
  const startMs = performance.now();
  for (let second = 0; second < live.minutes * 60; second++) {
    const [minute, part] = [Math.floor(second / 60), second % 60];
    for (let meter = part; meter < live.meters; meter += 60) {
      standIn.publish(feed.topic, liveBody(live, meter, live.firstMinute + minute));
    }
    standIn.publish(feed.topic, dayBody(past, part, second % 2 ? 'flat' : 'readings', minute));
    await sleep(Math.max(0, startMs + (second + 1) * 1000 - performance.now()));
  }
}

async function collectedMib(worker: Worker): Promise<number> {
  worker.logs.length = 0;
  worker.signal('SIGUSR2');
  return Number((await worker.logged(/^Collected$/)).bytes) / 2 ** 20;
}

/** Gives the seconds until the standby has taken over. A new standby then waits out the other faults. */
async function killActive(rig: Rig, active: Worker, standby: Worker): Promise<number> {
  await sleep(KILL_AFTER_MS);
  const killedAtMs = performance.now();
  await active.kill();
  await standby.until(async () => (await standby.metric('sluice_standby')) === 0, {
    intervalMs: 200,
  });
  const seconds = (performance.now() - killedAtMs) / 1000;
  await rig.spawnWorker(SETTINGS);
  return seconds;
}

/** Gives the heap after each fault, once the worker has had time to recover. */
async function disturb(rig: Rig, worker: Worker, minutes: number): Promise<number[]> {
  const faults = Object.entries(FAULTS);
  const heaps: number[] = [];
  while (heaps.length < (minutes * 60_000) / FAULT_EVERY_MS) {
    const [name, fault] = faults[heaps.length % faults.length];
    await Promise.all([fault(rig), sleep(FAULT_EVERY_MS)]);
    const heap = await collectedMib(worker);
    heaps.push(heap);
    console.error(`${name}: then ${heap.toFixed(1)} MiB, ${rig.subscription.backlog} unacked`);
  }
  return heaps;
}

async function soak(rig: Rig, minutes: number): Promise<{ figures: Figures; passed: boolean }> {
  rig.proxy.recording = false;
  const { standIn, subscription } = rig;
  standIn.createTopic('given-up');
  subscription.config.deadLetterPolicy = {
    deadLetterTopic: standIn.topic('given-up').name,
    maxDeliveryAttempts: MAX_ATTEMPTS,
  };
  const nodeArgs = ['--expose-gc', '--import', join(__dirname, 'heap-probe.mjs')];
  const first = await rig.startWorker(SETTINGS);
  await first.logged(TAKES_OVER);
  const worker = await rig.startWorker(SETTINGS, { nodeArgs });
  // These come first, and are small enough to be stored before the fault that makes leases lapse.
  const shapes = [manyRegisters(20_000), lateDips(30), flappingRegister(30), manySeries(1, 30_000)];
  for (const shape of shapes) await shape.prepare?.(rig);
  for (const shape of shapes) shape.publish(rig);
  const live = { prefix: 'meter', meters: LIVE_METERS, firstMinute: thisMinute(), minutes };
  const past = pastBlock(PAST_METERS, minutes);
  const [heaps, takeoverSeconds] = await Promise.all([
    disturb(rig, worker, minutes),
    killActive(rig, first, worker),
    publish(rig, live, past),
  ]);
  await rig.allAcked(180_000);
  for (const shape of shapes) await shape.check(rig);

  let [lost, wrong] = [0, 0];
  for (const block of [live, past]) {
    const meters = Array.from({ length: block.meters }, (_, meter) => meter);
    for (const tier of ['1m', '5m']) {
      const found = await compare((statement) => rig.query(statement), block, meters, tier);
      lost += found.lost;
      wrong += found.wrong;
    }
  }

  // In the first half the cache fills and the code is compiled.
  const quarter = Math.ceil(heaps.length / 4);
  const earlier = median(heaps.slice(-2 * quarter, -quarter));
  const last = median(heaps.slice(-quarter));
  const growth = (last / earlier - 1) * 100;
  const figures = new Figures();
  figures.add('Length', minutes, 'min');
  figures.add('Faults', heaps.length, '');
  figures.add('Takeover by the standby after a kill', takeoverSeconds, 's', {
    atMost: TAKEOVER_SECONDS,
  });
  figures.add('Live points', pointsOf(live), '');
  figures.add(`Backfill points, ${DAY.toLocaleString('en')} to a message`, pointsOf(past), '');
  figures.add('Heap after collection, last quarter', last, 'MiB');
  figures.add('Growth over the third quarter', growth, '%', { atMost: FLAT_WITHIN_PERCENT });
  figures.add('Peak RSS', peakRssMib(worker.pid), 'MiB');
  figures.add('Minutes and rollups lost', lost, '', { atMost: 0 });
  figures.add('Minutes and rollups wrong', wrong, '', { atMost: 0 });
  const { deadLettered } = subscription.counts;
  figures.add('Most delivery attempts of a message', subscription.mostAttempts, '');
  figures.add(`Good messages past ${MAX_ATTEMPTS} attempts`, deadLettered, '', { atMost: 0 });
  const inLimits = growth <= FLAT_WITHIN_PERCENT && takeoverSeconds <= TAKEOVER_SECONDS;
  return { figures, passed: lost + wrong + deadLettered === 0 && inLimits };
}

const command = new Command('npm run soak --')
  .description(
    'Runs a worker and its standby under mixed load and faults, and checks the heap and every point.',
  )
  .option('--minutes <n>', 'how long; the heap needs about 10 to level off', wholeNumber, 20)
  .option('--write', 'put the figures in docs/design/performance.md');

run(command, async () => {
  const { minutes, write } = command.opts<{ minutes: number; write?: true }>();
  // As on the hosted service, the leases of a closed stream run their full time.
  const rig = await Rig.start({
    influx: { config: { data: { 'max-values-per-tag': 0 } } },
    leases: {},
  });
  const { figures, passed } = await soak(rig, minutes).finally(() => rig.stop());
  console.log(figures.table());
  if (write) rewrite('soak', figures.table({ targets: false }));
  return passed;
});
