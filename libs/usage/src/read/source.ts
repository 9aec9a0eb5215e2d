import type { Layout } from '#readings';
import type { Range } from '#storage';
import type { MeterDeadLetter } from '../model/answer';
import type { Reader } from './reader';

/** A job that is unfinished, or that was cancelled after it had stored something. */
export interface UnsettledJob {
  readonly id: string;
  readonly state: string;
  readonly pointsStored: number;
  /** The minutes that it may have written so far, and their devices, where those are known. */
  readonly touched?: Range & { readonly deviceIds?: readonly string[] };
}

/** The dead letters that wait. Each may hold readings that a total lacks. */
export interface DeadLetterPort {
  /** A sentence for each place where some wait, or that could not be asked. It never rejects. */
  waiting(): Promise<string[]>;
  /** The latest few that name a device. */
  of(deviceId: string): Promise<MeterDeadLetter[]>;
}

/** What the servers and the control record say of all the stored data. */
export interface StoredState {
  /** By tier, the oldest minute that every shard keeps. */
  readonly horizons: readonly number[];
  /** InfluxDB 3 fails a query that opens many files, so little is read there outside the range. */
  readonly readsOnlyTheRange?: boolean;
  /** The ways in which the settings do not fit what is stored, as sentences. */
  readonly misfits: readonly string[];
  /** Whether a record says that the data was stored with these settings. */
  readonly isRecorded?: boolean;
  /** What else there is to say of the stored data, which puts no total in doubt. */
  readonly notes: readonly string[];
  /** Why no total can be taken from the rollups, as when they lack every field of the settings. */
  readonly unusableRollups?: string;
  /** Rollups before this minute were made under earlier settings. */
  readonly meaningFrom: number;
  /** No register's step is booked before this minute for a reading from then on. */
  readonly bookingFrom?: number;
  /** Rollups before this minute are frozen by `CLOSED_BEFORE`. */
  readonly closedBefore: number;
  /** What it risks that the server cannot hold the journal which `JOURNAL` defaults to. */
  readonly journalRisk?: string;
}

/** All that the service reads. `openUsage` makes one for InfluxDB, and tests make one in memory. */
export interface UsageSource {
  readonly layout: Layout;
  nowMs(): number;
  /** A reader for each shard, which stops when the signal is aborted. */
  readers(signal?: AbortSignal): readonly Reader[];
  state(): Promise<StoredState>;
  jobs(): Promise<readonly UnsettledJob[]>;
  readonly deadLetters?: DeadLetterPort;
}
