import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

/** V8 reads these at each collection, so they can be set once it runs. */
const FLAGS = {
  // Held messages outlive the young generation, and sharing out their copying costs more CPU.
  'parallel-scavenge': '--no-parallel-scavenge',
  // Left on, V8 collects the young generation before it is full, when fewer messages are acked.
  'minor-gc-task': '--no-minor-gc-task',
};

const MIB = 2 ** 20;
/**
 * How far the heap may grow between two full collections. Left alone, V8 allows up to 300%. Growing
 * in proportion to how fast the heap fills keeps those collections to a small, even share of a core.
 */
const GROWTH_PERCENT = { least: 10, most: 120, perMibASecond: 1.5 };
/** V8 starts to collect when under 16 MiB are left, so with less a small heap is collected all the time. */
const LEAST_GROWTH_MIB = 22;

function oldGenerationMib(): number {
  const spaces = getHeapSpaceStatistics().filter(({ space_name }) => !space_name.startsWith('new'));
  return spaces.reduce((sum, { space_used_size }) => sum + space_used_size, 0) / MIB;
}

/** Keeps the heap small at ordinary rates, and gives it room while messages come as fast as they can. */
function paceCollections(): void {
  const { least, most, perMibASecond } = GROWTH_PERCENT;
  let collected = { atMs: performance.now(), mib: oldGenerationMib() };
  let lastMib = collected.mib;
  // V8 reads the flag as a full collection ends, so it is set at each small one that comes before.
  new PerformanceObserver(() => {
    const [atMs, mib] = [performance.now(), oldGenerationMib()];
    if (mib < lastMib) collected = { atMs, mib };
    lastMib = mib;
    if (atMs === collected.atMs) return;
    const mibASecond = (1000 * (mib - collected.mib)) / (atMs - collected.atMs);
    const percent = Math.max(least, mibASecond * perMibASecond, (100 * LEAST_GROWTH_MIB) / mib);
    setFlagsFromString(`--heap-growing-percent=${Math.round(Math.min(percent, most))}`);
  }).observe({ entryTypes: ['gc'] });
}

/** Makes memory follow the settings, not the machine. A flag that was given to `node` is kept. */
export function tuneHeap(): void {
  const given = process.execArgv.join(' ').replaceAll('_', '-');
  for (const [name, flag] of Object.entries(FLAGS)) {
    if (!given.includes(name)) setFlagsFromString(flag);
  }
  if (!given.includes('heap-growing-percent')) paceCollections();
}
