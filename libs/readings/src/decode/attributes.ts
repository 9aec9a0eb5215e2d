import { parseEpoch } from '../time/parser';
import { parseTimestamp } from './timestamp';

/** The attribute that may give a job's number of messages. */
export const JOB_TOTAL_ATTRIBUTE = 'sluice-job-total';

/** When a message that Sluice republished, or replayed, was first published. */
export const PUBLISH_TIME_ATTRIBUTE = 'sluice-publish-time';

/** That attribute's value in epoch ms. Undefined unless it is ISO 8601 with an offset. */
export function parsePublishTime(text: string | undefined): number | undefined {
  if (text === undefined || parseEpoch(text) !== undefined) return undefined;
  const ms = parseTimestamp(text, undefined);
  return typeof ms === 'number' ? ms : undefined;
}

/** Pub/Sub's limits. They are here so that a dry run need not load Google's client. */
export const ATTRIBUTE_LIMITS = { count: 100, keyBytes: 256, valueBytes: 1024 } as const;

export function isOversizeAttribute([key, value]: readonly [string, string]): boolean {
  const { keyBytes, valueBytes } = ATTRIBUTE_LIMITS;
  return Buffer.byteLength(key) > keyBytes || Buffer.byteLength(value) > valueBytes;
}

/** The service sets these, and refuses them from a publisher. */
export const isReservedKey = (key: string): boolean => /^goog/i.test(key);
