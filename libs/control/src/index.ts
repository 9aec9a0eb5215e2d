export { firstLayout } from './layout/adoption';
export { claimLayout, describeStored, reviseLayouts, type StoredMeaning } from './layout/agreement';
export { checkShard, claimShard, isSettledAs } from './layout/placement';
export { stampProblem } from './layout/stamps';
export { type Node, openNodes, withNodes } from './nodes';
export * from './record/changes';
export { bucketsOf, ControlRecord } from './record/control-record';
export {
  type ControlState,
  layoutOfGroup,
  NOT_PLACED,
  type Placement,
  type RecordedLayout,
  type RecordedSettings,
  withLayouts,
} from './record/state';
export { Ring } from './ring';
export { Election, type Role } from './workers/election';
export { GuardedStore } from './workers/guarded-store';
export { type Hold, holdWorkers, whileRepairing } from './workers/hold';
export {
  type Heartbeat,
  keepSending,
  newHeartbeat,
  readHeartbeats,
  sendHeartbeat,
} from './workers/signals';
