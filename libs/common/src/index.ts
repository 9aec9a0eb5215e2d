export { backoffMs } from './backoff';
export { type Clock, sleep, systemClock, waitAtMost } from './clock';
export { InputError, SluiceError, UsageError } from './errors';
export { hash32, mixHash } from './hash';
export { groupedBy } from './lists';
export { type Log, ThrottledLog } from './log';
export { SharedTask } from './shared-task';
export { counted, grouped, inWords } from './text';
export { Turns } from './turns';
