import { isAscii } from 'node:buffer';
import { FaultError } from './fault';
import { LIMITS } from './limits';
import type { Series } from './series';

/**
 * What V8 allocates for the parts of parsed JSON, in bytes, rounded up. It keeps one description
 * for all the objects that have the same keys, so only the first of them pays for its keys.
 */
const JSON_BYTES = { container: 40, value: 24, string: 8, newKey: 240, wideKey: 80 };
/** V8 makes a hash table of an object that has this many keys. */
const WIDE_KEYS = 128;
/** V8 stops sharing descriptions once it has about 1,500 of them. */
const SHARED_SHAPES = 1000;

const [QUOTE, BACKSLASH, COMMA, COLON, NINE, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] =
  Buffer.from('"\\,:9[]{}');

/** The memory that a run holds apart from its rows. A character may take two bytes. */
export const seriesBytes = ({ key, deviceId }: Series): number =>
  240 + 2 * (key.length + deviceId.length);

/** The memory that one row of a run holds: its minute, and a value or NaN for every field. */
export const rowBytes = (fields: number): number => 8 + 8 * fields;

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
    throw new FaultError(
      'over-limit',
      `decoding the message would take over ${LIMITS.decodingBytes / 2 ** 20} MiB of memory, for ${what}; send it in parts`,
    );
  }

  /** Pays for a body and its text. One character beyond Latin-1 doubles the size of a string. */
  spendOnText(bytes: Buffer): void {
    this.spend(bytes.length * (isAscii(bytes) ? 2 : 3), 'its text');
  }

  /**
   * Pays for parsing JSON, and refuses it if it is too deep or has too many parts. Gives the length
   * of its longest string.
   */
  spendOnJson(bytes: Buffer): number {
    const shapes = new Set<number>();
    // For each open container, by depth: how many keys it has so far, and a hash of them.
    const keyCounts = new Int32Array(LIMITS.nesting + 1);
    const keyHashes = new Int32Array(LIMITS.nesting + 1);
    let [depth, containers, commas, stringBytes, keyBytes, longest] = [0, 0, 0, 0, 0, 0];
    let [start, end, width] = [0, 0, 1];
    for (let i = 0; i < bytes.length; i++) {
      const byte = bytes[i];
      if (byte === QUOTE) {
        width = 1;
        for (start = ++i; i < bytes.length && bytes[i] !== QUOTE; i++) {
          if (bytes[i] > 127 || bytes[i] === BACKSLASH) width = 2;
          if (bytes[i] === BACKSLASH) i++;
        }
        end = i;
        stringBytes += JSON_BYTES.string + (end - start) * width;
        longest = Math.max(longest, end - start);
      } else if (byte === COLON && depth > 0) {
        // The string before it was a key. One that is a number makes each object a sparse array.
        if (bytes[start] <= NINE) keyBytes += JSON_BYTES.newKey;
        let hash = Math.imul(keyHashes[depth] ^ COLON, 0x01000193);
        for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at], 0x01000193);
        keyHashes[depth] = hash;
        keyCounts[depth]++;
        // A short key is stored once, or else is covered by the price of a new one.
        stringBytes -= JSON_BYTES.string + Math.min(end - start, 32) * width;
        start = end;
      } else if (byte === COMMA) {
        commas++;
      } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
        containers++;
        if (++depth > LIMITS.nesting) throw tooDeep();
        keyCounts[depth] = keyHashes[depth] = 0;
      } else if ((byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) && depth > 0) {
        const [keys, shape] = [keyCounts[depth], keyHashes[depth--]];
        if (!shapes.has(shape)) keyBytes += keys * JSON_BYTES.newKey;
        else if (keys >= WIDE_KEYS) keyBytes += keys * JSON_BYTES.wideKey;
        if (shapes.size < SHARED_SHAPES) shapes.add(shape);
      }
    }
    // A body that is cut short is parsed up to its end before it is found to be so.
    for (; depth > 0; depth--) keyBytes += keyCounts[depth] * JSON_BYTES.newKey;
    const values = containers + commas;
    if (containers > LIMITS.jsonContainers || values > LIMITS.jsonValues) throw tooManyParts();
    const valueBytes = containers * JSON_BYTES.container + values * JSON_BYTES.value;
    this.spend(valueBytes + Math.max(0, stringBytes), `its ${values} JSON values`);
    this.spend(keyBytes, 'the many different keys of its JSON objects');
    return longest;
  }
}

function tooDeep(): FaultError {
  return new FaultError(
    'over-limit',
    `the JSON is nested over ${LIMITS.nesting} levels deep; flatten it`,
  );
}

function tooManyParts(): FaultError {
  return new FaultError(
    'over-limit',
    `the JSON has over ${LIMITS.jsonValues} values, or over ${LIMITS.jsonContainers} objects and arrays; send it in parts`,
  );
}
