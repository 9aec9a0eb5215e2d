export { firstLayout } from './layout/adoption';
export { claimLayout, describeStored, reviseLayouts, type StoredMeaning } from './layout/agreement';
export {
  describeChange,
  isMigrating,
  keepsJournal,
  type LayoutChange,
  layoutChanges,
  meaningFromOf,
  migrated,
  type RecordedLayout,
  type RecordedSettings,
  registersAmong,
  revised,
} from './record/changes';
export { stampProblem } from './layout/stamps';
export { type Node, openNodes, withNodes } from './nodes';
export { checkShard, claimShard, isSettledAs, type NamedRecord } from './layout/placement';
export { ControlRecord } from './record/control-record';
export { type ControlState, NOT_PLACED, type Placement } from './record/state';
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
