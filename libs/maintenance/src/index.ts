export { deletePoints, type SelectedPoints } from './delete/delete';
export { migrate } from './migrate/migrate';
export type { MigrationPlan } from './migrate/plan';
export {
  type LeftReason,
  type LeftWindows,
  type MovedField,
  RebuildSummary,
} from './migrate/summary';
export { type Move, reshard } from './reshard/reshard';
export { defaultRollupBucket, diskGrowth, keepMinutesFor } from './retention';
export {
  MAINTENANCE_SETTINGS,
  type MaintenanceSettings,
  misfitsOf,
  type OpenShards,
  openShards,
  type Shard,
} from './shard';
export { VerifySummary } from './verify/summary';
export { checkMayRepair, verify, type VerifyJob } from './verify/verify';
