import { setFlagsFromString } from 'node:v8';

/** V8 reads these at each collection, so they can be set once it runs. */
const FLAGS = {
  // On a machine with memory to spare, V8 lets the heap grow to four times what is in use.
  'heap-growing-percent': '--heap-growing-percent=80',
  // Held messages outlive the young generation, and sharing out their copying costs more CPU.
  'parallel-scavenge': '--no-parallel-scavenge',
  // Left on, V8 collects the young generation before it is full, when fewer messages are acked.
  'minor-gc-task': '--no-minor-gc-task',
};

/** Makes memory follow the settings, not the machine. A flag that was given to `node` is kept. */
export function tuneHeap(): void {
  const given = process.execArgv.join(' ').replaceAll('_', '-');
  for (const [name, flag] of Object.entries(FLAGS)) {
    if (!given.includes(name)) setFlagsFromString(flag);
  }
}
