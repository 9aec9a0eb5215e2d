import type { Clock } from './clock';

const QUIET_MS = 60_000;

/** Gives a function that says whether to log: yes the first time, then once a minute at most. */
export function sparingly(clock: Clock): () => boolean {
  let lastMs = -Infinity;
  return () => {
    if (clock.monotonicMs() - lastMs < QUIET_MS) return false;
    lastMs = clock.monotonicMs();
    return true;
  };
}
