import type { Figures } from './figures';

export interface Context {
  readonly runs: number;
  /** The runs of a workload that takes minutes: one, unless `--runs` is given. */
  readonly longRuns: number;
  /** What `--meters` gives, for the workloads that take it. */
  readonly meters: number | undefined;
  readonly figures: Figures;
  readonly drawChart: (svg: string) => void;
}

export type Workload = (context: Context) => Promise<void>;
