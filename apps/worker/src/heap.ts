import {
  constants,
  type NodeGCPerformanceDetail,
  performance,
  PerformanceObserver,
} from 'node:perf_hooks';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** V8 reads these at each collection, so they can be set once it runs. */
const FLAGS = {
  // Held messages outlive the young generation, and sharing out their copying costs more CPU.
  'parallel-scavenge': '--no-parallel-scavenge',
  // Left on, V8 collects the young generation before it is full, when fewer messages are acked.
  'minor-gc-task': '--no-minor-gc-task',
};

/**
 * How far the heap may grow between two full collections, and at what share of its time the event
 * loop is busy then. Left alone, V8 allows up to 300%.
 */
const AT_EASE = { busy: 0.3, percent: 10 };
const HURRIED = { busy: 0.55, percent: 80 };

/** A large heap's growth is a lot of memory, so it takes this long a rush, and not a short burst. */
const LARGE_HEAP = { bytes: 100 * 2 ** 20, rushMs: 5000 };

const isScavenge = (entry: object): boolean =>
  (entry as { detail: NodeGCPerformanceDetail }).detail.kind ===
  constants.NODE_PERFORMANCE_GC_MINOR;

/** Keeps the heap small while the worker has time to spare, and gives it room while it has none. */
function paceCollections(): void {
  const allow = (percent: number): void => setFlagsFromString(`--heap-growing-percent=${percent}`);
  allow(HURRIED.percent);
  let before = performance.eventLoopUtilization();
  new PerformanceObserver((list) => {
    // Collections of the young generation come often under load, and never while the worker is idle.
    if (!list.getEntries().some(isScavenge)) return;
    const { utilization: busy, idle, active } = performance.eventLoopUtilization(before);
    const isLarge = getHeapStatistics().used_heap_size > LARGE_HEAP.bytes;
    if (isLarge && idle + active < LARGE_HEAP.rushMs) return;
    before = performance.eventLoopUtilization();
    const hurry = Math.min(
      1,
      Math.max(0, (busy - AT_EASE.busy) / (HURRIED.busy - AT_EASE.busy) || 0),
    );
    allow(Math.round(AT_EASE.percent + hurry * (HURRIED.percent - AT_EASE.percent)));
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
