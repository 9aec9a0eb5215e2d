import type { FlowControl } from '../model/ports';

const MIB = 1024 * 1024;
/** This is a little under a reading's size in the tersest JSON, so what is pulled fits the bucket. */
const BYTES_PER_POINT = 32;
/** The size of a reading in a well-compressed message. */
const FEWEST_BYTES_PER_POINT = 4;
/** Each held message costs over a kilobyte, however small its body. */
const MOST_MESSAGES = 20_000;
const SECONDS_PER_HOUR = 3600;

export interface FlowInputs {
  readonly capacityPoints: number;
  /** Points a second, over all shards. */
  readonly rate: number;
  readonly maxMessages?: number;
  /** Backfill may be held below its fifth of the rate, so no one can say how long it will wait. */
  readonly backfillIsLimited?: boolean;
}

const clamp = (value: number, min: number, max: number): number =>
  Math.ceil(Math.min(Math.max(value, min), max));

/** Pulls no more than the bucket holds, nor than the leak rate gets through in ten minutes. */
export function flowControlFor(inputs: FlowInputs): FlowControl {
  const { capacityPoints, rate, maxMessages, backfillIsLimited } = inputs;
  const maxBytes = clamp(Math.min(capacityPoints, rate * 600) * BYTES_PER_POINT, MIB, 256 * MIB);
  const pointsAhead = capacityPoints + maxBytes / FEWEST_BYTES_PER_POINT;
  return {
    maxMessages: maxMessages ?? Math.min(capacityPoints, clamp(rate * 10, 100, MOST_MESSAGES)),
    maxBytes,
    // The longest wait is backfill's, at a fifth of the rate.
    maxLeaseSeconds: backfillIsLimited
      ? Infinity
      : clamp((pointsAhead / rate) * 5, SECONDS_PER_HOUR, 7 * 24 * SECONDS_PER_HOUR),
  };
}
