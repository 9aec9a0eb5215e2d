export { flowControlFor } from './flow-control';
export { Pipeline, type PipelinePorts, type PipelineSettings } from './pipeline';
export type { DeadLetters, Delivery, FlowControl, Source, Spillway } from './ports';
export {
  type IntakeCounts,
  type LaneStats,
  type Observer,
  type Outcome,
  OUTCOMES,
  type PipelineStats,
  type ShardStats,
} from './stats';
