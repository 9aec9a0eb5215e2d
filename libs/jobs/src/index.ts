export { checkJobId, JobBoard, withJobBoard } from './board';
export { InfluxJobStore } from './influx-job-store';
export type { JobReport, JobStore } from './report';
export type { JobSummary } from './summary';
export { JobTracker } from './tracker';
