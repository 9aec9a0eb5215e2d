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
export { type Move, reshard } from './reshard/reshard';
