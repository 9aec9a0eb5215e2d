export { migrate, type MigrateJob } from './migrate';
export type { MigrationPlan } from './plan';
export type { LeftReason, LeftWindows, MovedField, RebuildSummary } from './summary';
