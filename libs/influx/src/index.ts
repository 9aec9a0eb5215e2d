export { targetsOf } from './access';
export {
  checkContinuousQueries,
  checkMappings,
  checkRetention,
  checkServer,
  checkWriteWindows,
} from './check';
export { InfluxClient } from './client';
export { type Comparison, unstoredFields, type UnstoredFields } from './comparison';
export { deleteDevices, deleteWhere, measurementToDelete } from './deletes';
export { compareDeviceIds, countDevices, listDevices } from './devices';
export { messageOf } from './errors';
export type { Identity } from './identity';
export { EVERY_GROUP, InfluxStore } from './influx-store';
export { field, fromDevices, identifier, literal, measurementIn } from './influxql';
export { escapeMeasurement, lineEncoder } from './lines';
export type { InfluxNode } from './node';
export { listPolicies, readPolicy } from './policy';
export { readDevices, storedExtent, type StoredRun } from './reads';
export { type Cell, parseResults, recordsOf, type ResultSeries } from './results';
export { RevisedRecord, type Revision } from './revised-record';
export { fieldTypes, listMeasurements, prefixOf, tagKeys } from './schema';
export { setUpTarget } from './setup';
export { type Target, targetOf } from './target';
export { type JournalVersions, newestVersions, readJournal } from './journal';
export {
  claimLayout,
  isPartlyBuilt,
  layoutProblems,
  layoutWarnings,
  recordRepair,
} from './layout/agreement';
export {
  describeChange,
  isMigrating,
  type LayoutChange,
  layoutChanges,
  type RecordedLayout,
  type RecordedSettings,
  recordedSettingsOf,
  revised,
  sharesMeasurements,
} from './layout/changes';
export {
  carryLayoutRecords,
  LAYOUT_TRUSTED_MS,
  type LayoutRecord,
  LayoutRecords,
} from './layout/record';
export { canDelete, PauseWatch, withWritesPaused } from './pause';
export { canSelectByTag, type PointSelection, Table } from './tables';
