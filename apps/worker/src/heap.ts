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

const MIB = 2 ** 20;
/**
 * How much garbage may gather between two full collections, and at what share of its time the event
 * loop is busy then. Left alone, V8 allows up to three times the heap.
 */
const AT_EASE = { busy: 0.3, bytes: 16 * MIB };
const HURRIED = { busy: 0.55, bytes: 96 * MIB };
/**
 * A full collection takes time in proportion to the heap, so a large heap may always grow by a tenth.
 * V8 applies the share to a later size, which can be twice the last, so it has a ceiling too.
 */
const GROWTH_PERCENT = { least: 10, most: 120 };
/** A large heap's memory is dear, so it takes this long a rush to get more, and not a short burst. */
const LARGE_HEAP = { bytes: 100 * MIB, rushMs: 5000 };

const clamp = (value: number, least: number, most: number): number =>
  Math.min(Math.max(value, least), most);

const isScavenge = (entry: object): boolean =>
  (entry as { detail: NodeGCPerformanceDetail }).detail.kind ===
  constants.NODE_PERFORMANCE_GC_MINOR;

/** Keeps the heap small while the worker has time to spare, and gives it room while it has none. */
function paceCollections(): void {
  let liveBytes = getHeapStatistics().used_heap_size;
  const allow = (hurry: number): void => {
    const bytes = AT_EASE.bytes + hurry * (HURRIED.bytes - AT_EASE.bytes);
    const percent = clamp((100 * bytes) / liveBytes, GROWTH_PERCENT.least, GROWTH_PERCENT.most);
    setFlagsFromString(`--heap-growing-percent=${Math.round(percent)}`);
  };
  allow(0);
  let before = performance.eventLoopUtilization();
  new PerformanceObserver((list) => {
    const entries = list.getEntries();
    if (!entries.every(isScavenge)) liveBytes = getHeapStatistics().used_heap_size;
    // Collections of the young generation come often under load, and never while the worker is idle.
    if (!entries.some(isScavenge)) return;
    const { utilization: busy, idle, active } = performance.eventLoopUtilization(before);
    if (liveBytes > LARGE_HEAP.bytes && idle + active < LARGE_HEAP.rushMs) return;
    before = performance.eventLoopUtilization();
    allow(clamp((busy - AT_EASE.busy) / (HURRIED.busy - AT_EASE.busy) || 0, 0, 1));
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
