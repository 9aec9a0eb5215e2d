import { mixHash } from '#common';
import { FaultError } from '../model/fault';
import { LIMITS } from '../model/limits';

const [QUOTE, BACKSLASH, COMMA, COLON, SPACE, ZERO, NINE] = Buffer.from('"\\,: 09');
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('[]{}');
/** Objects with the same list of keys count them once, for up to this many different lists. */
const REMEMBERED_KEY_LISTS = 1000;

function refuse(what: string, remedy = 'send it in parts'): never {
  throw new FaultError('over-limit', `the JSON ${what}; ${remedy}`);
}

/**
 * Throws a `FaultError` if JSON is past its `LIMITS`, since parsing it could then take more memory
 * than the worker has. Gives the length of its longest string.
 */
export function checkJsonLimits(bytes: Buffer): number {
  const keyLists = new Set<number>();
  // For each open container, by depth: how many keys it has so far, and a hash of them.
  const keyCounts = new Int32Array(LIMITS.nesting + 1);
  const keyHashes = new Int32Array(LIMITS.nesting + 1);
  let [depth, containers, commas, keys, longest] = [0, 0, 0, 0, 0];
  for (let i = 0; i < bytes.length; i++) {
    const byte = bytes[i];
    if (byte === QUOTE) {
      const start = ++i;
      let hash = 1;
      for (; i < bytes.length && bytes[i] !== QUOTE; i++) {
        if (bytes[i] === BACKSLASH) i++;
        hash = mixHash(hash, bytes[i]);
      }
      longest = Math.max(longest, i - start);
      while (bytes[i + 1] <= SPACE) i++;
      if (bytes[i + 1] !== COLON) continue;
      keys++;
      // V8 lets like objects share their keys, but not a key that is a number, so that counts each time.
      if (bytes[start] >= ZERO && bytes[start] <= NINE) continue;
      keyCounts[depth]++;
      keyHashes[depth] = mixHash(keyHashes[depth], hash);
    } else if (byte === COMMA) {
      commas++;
    } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
      containers++;
      if (++depth > LIMITS.nesting)
        refuse(`is nested over ${LIMITS.nesting} levels deep`, 'flatten it');
      keyCounts[depth] = keyHashes[depth] = 0;
    } else if ((byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) && depth > 0) {
      if (keyLists.has(keyHashes[depth])) keys -= keyCounts[depth];
      else if (keyLists.size < REMEMBERED_KEY_LISTS) keyLists.add(keyHashes[depth]);
      depth--;
    }
  }
  if (containers > LIMITS.jsonContainers)
    refuse(`has over ${LIMITS.jsonContainers} objects and arrays`);
  if (containers + commas > LIMITS.jsonValues) refuse(`has over ${LIMITS.jsonValues} values`);
  if (keys > LIMITS.jsonKeys) refuse(`has over ${LIMITS.jsonKeys} different keys`);
  return longest;
}
