export { targetsOf } from './admin/access';
export {
  checkContinuousQueries,
  checkMappings,
  checkRetention,
  checkServer,
  checkWriteWindows,
} from './admin/check';
export { InfluxClient } from './http/client';
export { unstoredFields, type UnstoredFields } from './admin/comparison';
export { countDevices, listDevices } from './read/devices';
export { messageOf, withoutServersWords } from './http/errors';
export { EVERY_GROUP, InfluxStore } from './influx-store';
export { escapeMeasurement, lineEncoder } from './write/lines';
export type { InfluxNode } from './node';
export { readPolicy } from './admin/policy';
export { readDevices } from './read/reads';
export { listMeasurements, tagKeys } from './read/schema';
export { setUpTarget } from './admin/setup';
export { type Target, targetOf } from './http/target';
export { InfluxAdmin } from './admin/admin';
export { InfluxRecords } from './records';
export { InfluxQueries } from './read/queries';
export { fitJournalToServers, journalDependsOnServer } from './journal-default';
export { dropDatabase, readEveryPoint, type StoredField } from './admin/whole-database';
export { InfluxJobStore } from './job-store';
