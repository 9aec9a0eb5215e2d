const FNV_OFFSET = 0x811c9dc5;
const FNV_PRIME = 0x01000193;

/** One step of FNV-1a, for hashing what is not text. */
export const mixHash = (hash: number, more: number): number => Math.imul(hash ^ more, FNV_PRIME);

/**
 * An unsigned 32-bit hash of a text's UTF-16 code units: FNV-1a, followed by MurmurHash3's
 * finalizer so that serial numbers do not fall in clumps. Shard placement and device sampling
 * depend on it, so its results must never change.
 */
export function hash32(text: string, seed = 0): number {
  let hash = FNV_OFFSET ^ seed;
  for (let index = 0; index < text.length; index++) {
    hash = mixHash(hash, text.charCodeAt(index));
  }
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}
