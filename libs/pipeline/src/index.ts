export { flowControlFor } from './intake/flow-control';
export { Job, type JobCounts, UNNAMED_JOB } from './model/job';
export { Pipeline, type PipelinePorts, type PipelineSettings } from './pipeline';
export type { DeadLetters, Delivery, FlowControl, Jobs, Source, Spillway } from './model/ports';
export {
  type LaneStats,
  type Observer,
  type Outcome,
  type PipelineStats,
  type ShardStats,
  type Warning,
} from './model/stats';
