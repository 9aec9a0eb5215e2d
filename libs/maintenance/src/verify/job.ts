import { INFLUX_SETTINGS, LAYOUT_SETTINGS, type Settings } from '#config';
import type { Scope } from '#usage';
import type { Finding } from './findings';
import type { VerifySummary } from './summary';

export const VERIFY_SETTINGS = [
  ...INFLUX_SETTINGS,
  ...LAYOUT_SETTINGS,
  'CLOSED_BEFORE',
  'TAG_KEYS',
  'ROLLUP_FLUSH_INTERVAL_MS',
  'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE',
  'BUCKET_BURST_SECONDS',
] as const;
export type VerifySettings = Pick<Settings, (typeof VERIFY_SETTINGS)[number]>;

/** What is to be verified, and where the results go. The range is of whole coarsest windows. */
export interface VerifyJob extends Scope {
  readonly settings: VerifySettings;
  readonly repair?: boolean;
  /** Repairs go ahead even where another function than `USAGE_FIELDS` explains the rollups. */
  readonly trustFunctions?: boolean;
  /** Stops the scan between pieces, never in the middle of a repair. */
  readonly signal?: AbortSignal;
  readonly summary: VerifySummary;
  readonly onProgress: (devicesDone: number) => void;
  readonly onFindings: (findings: readonly Finding[], shard: string) => Promise<void>;
}
