/** The readings that a job's messages have held so far. */
export interface Touched {
  /** In epoch minutes. `to` is the minute after the last reading. */
  readonly from: number;
  readonly to: number;
  /** It is left out once there are many. */
  readonly deviceIds?: readonly string[];
}

/** What a worker expects of a job that still has messages to come. */
export interface Outlook {
  readonly state: 'running' | 'queued' | 'paused';
  /** The time left, or null if nothing counts the rest of the job. */
  readonly seconds: number | null;
}

/** All that one reporter has done for one job. A later report takes the place of an earlier one. */
export interface JobReport {
  /** The unnamed job's is empty. */
  readonly id: string;
  /** Names one run of a worker, or a command. */
  readonly reporter: string;
  /** When the report was made, by InfluxDB's clock. */
  readonly atMs: number;
  /** When the reporter last held or published one of the job's messages. */
  readonly activeAtMs: number;
  readonly messagesStored: number;
  readonly pointsStored: number;
  readonly deadLetters: number;
  readonly messagesCancelled: number;
  /** This is 0 if no total is known. */
  readonly messagesTotal: number;
  readonly messagesHeld: number;
  /** The points that it has spilled, less those that it has taken back, which others may have spilled. */
  readonly pointsInSpillway: number;
  readonly cancelled: boolean;
  readonly touched?: Touched;
  readonly outlook?: Outlook;
}

/** Where one InfluxDB node keeps the reports on jobs. Its requests reject if they fail. */
export interface JobStore {
  nowMs(): number;
  /**
   * Gives at least each reporter's latest report of each job, oldest first: all that are kept, or
   * those made in the last minutes.
   */
  read(minutes?: number): Promise<JobReport[]>;
  write(reports: readonly JobReport[]): Promise<void>;
}
