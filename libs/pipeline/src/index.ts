export { flowControlFor } from './flow-control';
export { Job, JOB_TOTAL_ATTRIBUTE, type JobCounts, UNNAMED_JOB } from './job';
export { Pipeline, type PipelinePorts, type PipelineSettings } from './pipeline';
export type { DeadLetters, Delivery, FlowControl, Jobs, Source, Spillway } from './ports';
export {
  type IntakeCounts,
  type LaneStats,
  type Observer,
  type Outcome,
  OUTCOMES,
  type PipelineStats,
  type ShardStats,
} from './stats';
