import type { JobCounts } from '#pipeline';

/** All that one reporter has done for one job. A later report takes the place of an earlier one. */
export interface JobReport extends Readonly<JobCounts> {
  readonly id: string;
  /** Names one run of a worker, or a command. */
  readonly reporter: string;
  /** When the reporter last had to do with the job, by InfluxDB's clock. */
  readonly atMs: number;
  /** This is 0 if no total is known. */
  readonly messagesTotal: number;
  readonly messagesHeld: number;
  /** The written parts of the held messages, as a number of messages. */
  readonly messagesUnderWay: number;
  readonly messagesPerSecond: number;
  readonly cancelled: boolean;
}

/** Where one InfluxDB node keeps reports. Its requests reject if they fail. */
export interface JobStore {
  nowMs(): number;
  /** Gives each reporter's latest report of each job: all that are kept, or those of the last minutes. */
  read(minutes?: number): Promise<JobReport[]>;
  /** The store dates the reports itself. */
  write(reports: readonly JobReport[]): Promise<void>;
}

export const NO_COUNTS = {
  messagesStored: 0,
  pointsStored: 0,
  deadLetters: 0,
  messagesCancelled: 0,
  messagesTotal: 0,
  messagesHeld: 0,
  messagesUnderWay: 0,
  messagesPerSecond: 0,
} as const;

export const settledOf = (counts: Readonly<JobCounts>): number =>
  counts.messagesStored + counts.deadLetters + counts.messagesCancelled;

/** Keeps the latest of each reporter's reports of a job. Counts only rise, so they tell which that is. */
export function latestOf(reports: readonly JobReport[]): JobReport[] {
  const rankOf = (report: JobReport): number => settledOf(report) + report.pointsStored;
  const latest = new Map<string, JobReport>();
  for (const report of reports) {
    const key = `${report.reporter} ${report.id}`;
    const known = latest.get(key);
    if (!known || rankOf(report) >= rankOf(known)) latest.set(key, report);
  }
  return [...latest.values()];
}
