import { setImmediate } from 'node:timers/promises';

const LONGEST_RUN_MS = 5;
let resumedAtMs = 0;

/** Long work awaits this between its steps, so that a worker's live readings go on beside it. */
export async function letOthersRun(): Promise<void> {
  if (performance.now() - resumedAtMs < LONGEST_RUN_MS) return;
  await setImmediate();
  resumedAtMs = performance.now();
}
