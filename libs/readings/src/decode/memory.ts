import { mixHash } from '#common';
import { isAscii } from 'node:buffer';
import { FaultError } from '../model/fault';
import { LIMITS } from '../model/limits';
import type { Series } from '../model/series';

/**
 * The peak bytes that `JSON.parse` takes for each part of a document, as measured. V8 stores a short
 * string once, and likewise one description of all the objects that have the same keys.
 */
const BYTES = {
  container: 40,
  value: 24,
  arrayElement: 32,
  string: 16,
  newShortString: 56,
  newKey: 340,
  keyOfWideObject: 110,
};
const SHORT_STRING_LENGTH = 10;
/** V8 makes a hash table of an object that has this many keys. */
const WIDE_OBJECT_KEYS = 128;
/** V8 stops sharing descriptions of objects once it has about 1,500 of them. */
const REMEMBERED = 1000;

const [
  QUOTE,
  BACKSLASH,
  COMMA,
  COLON,
  SPACE,
  ZERO,
  NINE,
  OPEN_ARRAY,
  CLOSE_ARRAY,
  OPEN_OBJECT,
  CLOSE_OBJECT,
] = Buffer.from('"\\,: 09[]{}');

/** The memory that a run holds apart from its rows. A character may take two bytes. */
export const seriesBytes = ({ key, deviceId }: Series): number =>
  240 + 2 * (key.length + deviceId.length);

/** The memory that one row of a run holds: its minute and second, and a value or NaN for every field. */
export const rowBytes = (fields: number): number => 16 + 8 * fields;

const overLimit = (detail: string): FaultError => new FaultError('over-limit', detail);

/** Adds up the memory that decoding one message takes, each part before it is allocated. */
export class MemoryBudget {
  private leftBytes: number = LIMITS.decodingBytes;

  /** Throws a `FaultError` that blames `what` if the bytes do not fit. */
  spend(bytes: number, what: string): void {
    this.check(bytes, what);
    this.leftBytes -= bytes;
  }

  /** Like `spend`, for memory that is measured anew each time. */
  check(bytes: number, what: string): void {
    if (bytes <= this.leftBytes) return;
    throw overLimit(
      `decoding the message would take over ${LIMITS.decodingBytes / 2 ** 20} MiB of memory, for ${what}; send it in parts`,
    );
  }

  /** Pays for a body and its text. One character beyond Latin-1 doubles the size of a string. */
  spendOnText(bytes: Buffer): void {
    this.spend(bytes.length * (isAscii(bytes) ? 2 : 3), 'its text');
  }
}

/** Tells whether a hash has come before. It remembers only the first few. */
function newnessTest(): (hash: number) => boolean {
  const seen = new Set<number>();
  return (hash) => {
    if (seen.has(hash)) return false;
    if (seen.size < REMEMBERED) seen.add(hash);
    return true;
  };
}

/**
 * Pays for parsing JSON, in one pass that allocates nothing, and refuses it if it is too deep or has
 * too many parts. Gives the length of its longest string.
 */
export function spendOnJson(bytes: Buffer, memory: MemoryBudget): number {
  const [isNewShape, isNewString] = [newnessTest(), newnessTest()];
  // For each open container, by depth: how many keys it has so far, and a hash of them.
  const keyCounts = new Int32Array(LIMITS.nesting + 1);
  const keyHashes = new Int32Array(LIMITS.nesting + 1);
  let [depth, containers, commas, valueBytes, keyBytes, longest] = [0, 0, 0, 0, 0, 0];
  for (let i = 0; i < bytes.length; i++) {
    const byte = bytes[i];
    if (byte === QUOTE) {
      const start = ++i;
      let hash = 1;
      let width = 1;
      for (; i < bytes.length && bytes[i] !== QUOTE; i++) {
        if (bytes[i] > 127 || bytes[i] === BACKSLASH) width = 2;
        if (bytes[i] === BACKSLASH) i++;
        hash = mixHash(hash, bytes[i]);
      }
      const length = i - start;
      longest = Math.max(longest, length);
      while (bytes[i + 1] <= SPACE) i++;
      const isKey = bytes[i + 1] === COLON;
      if (isKey) {
        keyCounts[depth]++;
        keyHashes[depth] = mixHash(keyHashes[depth], hash);
        // A key that is a number makes a sparse array of every object that has it.
        if (bytes[start] >= ZERO && bytes[start] <= NINE) keyBytes += BYTES.newKey;
      }
      if (!isKey && length > SHORT_STRING_LENGTH) valueBytes += BYTES.string + length * width;
      else if (isNewString(hash)) valueBytes += length * width + (isKey ? 0 : BYTES.newShortString);
    } else if (byte === COMMA) {
      commas++;
      if (keyCounts[depth] === 0) valueBytes += BYTES.arrayElement;
    } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
      containers++;
      if (++depth > LIMITS.nesting) {
        throw overLimit(`the JSON is nested over ${LIMITS.nesting} levels deep; flatten it`);
      }
      keyCounts[depth] = keyHashes[depth] = 0;
    } else if ((byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) && depth > 0) {
      const keys = keyCounts[depth];
      if (isNewShape(keyHashes[depth--])) keyBytes += keys * BYTES.newKey;
      else if (keys >= WIDE_OBJECT_KEYS) keyBytes += keys * BYTES.keyOfWideObject;
    }
  }
  // A body that is cut short is parsed up to its end before it is found to be so.
  for (; depth > 0; depth--) keyBytes += keyCounts[depth] * BYTES.newKey;
  const values = containers + commas;
  if (containers > LIMITS.jsonContainers || values > LIMITS.jsonValues) {
    throw overLimit(
      `the JSON has over ${LIMITS.jsonValues} values, or over ${LIMITS.jsonContainers} objects and arrays; send it in parts`,
    );
  }
  valueBytes += containers * BYTES.container + values * BYTES.value;
  memory.spend(valueBytes, `its ${values} JSON values`);
  memory.spend(keyBytes, 'the keys of its JSON objects');
  return longest;
}
