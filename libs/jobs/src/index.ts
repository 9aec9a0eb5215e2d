export { checkJobId, JobBoard, withJobBoard } from './board';
export { type QueueView, QueueWatch, unwrittenIn } from './queue/queue-watch';
export { isUnfinished, type JobSummary, type UnsettledJob } from './summary';
export { JobTracker } from './tracker';
