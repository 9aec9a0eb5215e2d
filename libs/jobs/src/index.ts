export { checkJobId, JobBoard, withJobBoard } from './board';
export { unwrittenIn } from './queue/jobs-left';
export { type QueueView, QueueWatch } from './queue/queue-watch';
export { isUnfinished, type JobSummary } from './tally';
export { JobTracker } from './tracker';
export type { UnsettledJob } from './unsettled';
