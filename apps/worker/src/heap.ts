import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** V8 reads these at each collection, so they can be set once it runs. */
const FLAGS = {
  // Held messages outlive the young generation, and sharing out their copying costs more CPU.
  'parallel-scavenge': '--no-parallel-scavenge',
  // Left on, V8 collects the young generation before it is full, when fewer messages are acked.
  'minor-gc-task': '--no-minor-gc-task',
};

/**
 * How far the heap may grow between two full collections, and how many cores the worker uses then.
 * Left alone, V8 allows up to 300%.
 */
const AT_EASE = { cores: 0.35, percent: 10 };
const HURRIED = { cores: 0.55, percent: 120 };
/** A small heap may always grow by this much, or backfill would spend a third of its time collecting. */
const LEAST_GROWTH_BYTES = 30 * 2 ** 20;
/** The use of CPU is taken over this long, so that a short burst earns no more memory. */
const SPAN_MS = 500;

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Keeps the heap small while the worker has time to spare, and gives it room while it has none. */
function paceCollections(): void {
  const allow = (percent: number): void => {
    const least = (100 * LEAST_GROWTH_BYTES) / getHeapStatistics().used_heap_size;
    setFlagsFromString(`--heap-growing-percent=${Math.round(Math.max(percent, least))}`);
  };
  allow(AT_EASE.percent);
  let before = { atMs: performance.now(), cpuMs: cpuMs() };
  // Collections come often under load, and never while the worker is idle.
  new PerformanceObserver(() => {
    const now = { atMs: performance.now(), cpuMs: cpuMs() };
    if (now.atMs - before.atMs < SPAN_MS) return;
    const cores = (now.cpuMs - before.cpuMs) / (now.atMs - before.atMs);
    before = now;
    const hurry = Math.min(1, Math.max(0, cores - AT_EASE.cores) / (HURRIED.cores - AT_EASE.cores));
    allow(AT_EASE.percent + hurry * (HURRIED.percent - AT_EASE.percent));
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
