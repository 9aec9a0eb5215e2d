export type { Allowance, Demand, Lane } from './allowance';
export { BackfillLimit, type BackfillTuning } from './backfill-limit';
export { BACKFILL_RATE_SHARE, Bucket } from './bucket';
export { FloodCounter } from './flood-counter';
export type { QueuedRun } from './lane-queue';
export { acquireAll, LocalAllowance } from './local-allowance';
export { Slowdown } from './slowdown';
