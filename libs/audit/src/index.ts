export { describeEvent, figure } from './events/sentences';
export { describeOtherFunctions } from './functions/other-function';
export { isEqual, rounded } from './functions/precision';
export { gapsOf } from './gaps/gaps';
export { silentDevicesOf } from './gaps/silent';
export { pointsOf } from './points/points';
export { type Version, versionsOf } from './points/versions';
export { commonHorizons, type Query } from './scan/query';
export { type Range, widened } from './scan/range';
export { type Row, rowAt, samplesOf } from './scan/rows';
export { storedTagKeys } from './scan/select';
export { ShardReader } from './scan/shard-reader';
export {
  checkFields,
  checkLayout,
  countDevices,
  hasPartialLayout,
  recordLayout,
  withShards,
} from './scan/shards';
export { Groups } from './totals/groups';
export { type DeviceTotals, totalsOf } from './totals/totals';
export {
  type Finding,
  FINDING_KINDS,
  type FindingKind,
  isAboutWindow,
  type WindowFinding,
} from './verify/findings';
export { VERIFY_SETTINGS, type VerifyJob } from './verify/job';
export { checkRepairIsSafe } from './verify/repairer';
export { VerifySummary } from './verify/summary';
export { Verifier } from './verify/verifier';
export * from './delete';
export * from './migrate';
