import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { InputError } from '#common';
import { FaultError, LIMITS, printable } from '#readings';
import type { MappingInput } from './map-function';

/**
 * A mapping of either kind, ready to run on this thread. It gives its result as JSON, or undefined
 * to skip the message, and rejects with a `FaultError`. Await one call before the next.
 */
export type Mapping = (input: MappingInput<unknown>) => Promise<Buffer | undefined>;

/** A mapping's file as it was at one moment, so that a later edit changes nothing until a reload. */
export interface MappingFile {
  readonly path: string;
  readonly source: string;
}

export function readMappingFile(path: string): MappingFile {
  try {
    const source = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
    return { path: resolve(path), source };
  } catch (cause) {
    const reason = printable((cause as Error).message, 300);
    throw new InputError(`The mapping ${path} cannot be read as UTF-8 text (${reason})`, { cause });
  }
}

export const mappingFailed = (problem: string, cause?: unknown): FaultError =>
  new FaultError('mapping-failed', `the mapping failed: ${problem}`, { cause });

/** How long a mapping may take over a body of some unzipped size. */
export function timeLimitMs(bodyBytes: number): number {
  const { baseMs, msPerMiB, maxMs } = LIMITS.mappingTime;
  return Math.min(maxMs, baseMs + (msPerMiB * bodyBytes) / 2 ** 20);
}

export const resultTooLarge = (): FaultError =>
  new FaultError('over-limit', "the mapping's result is too large; send smaller messages");

/** JSON would write Infinity or NaN as null, and so turn a bad value into a gap. */
export const keepBadNumber = (value: unknown): unknown =>
  typeof value === 'number' && !Number.isFinite(value) ? String(value) : value;
