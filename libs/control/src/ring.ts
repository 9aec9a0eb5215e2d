// Everything here is a stored format, specified in docs/reference/scaling.md: a change would send devices to
// nodes that do not hold their history.
import { hash32 } from '#common';

/** A shard's part of the ring varies by about 1/√this, which is 1.6%. */
const VIRTUAL_NODES = 4096;

/** The ring hashes UTF-8 bytes. ASCII is its own UTF-8, so most ids need no encoding. */
export function positionOf(text: string): number {
  const isAscii = Buffer.byteLength(text) === text.length;
  return hash32(isAscii ? text : Buffer.from(text).toString('latin1'));
}

/** Places devices on shards by consistent hashing. The order of the names does not matter. */
export class Ring {
  /** The names are sorted. */
  readonly names: readonly string[];
  private readonly positions: Uint32Array;
  private readonly owners: readonly string[];

  constructor(names: readonly string[]) {
    if (names.length === 0) throw new RangeError('A ring needs at least one shard');
    this.names = [...new Set(names)].sort();
    // The sort is stable, so of two virtual nodes at one position the lower name comes first.
    const nodes = (this.names.length === 1 ? [] : this.names)
      .flatMap((name) =>
        Array.from({ length: VIRTUAL_NODES }, (_, index) => ({
          name,
          position: positionOf(`${name}#${index}`),
        })),
      )
      .sort((a, b) => a.position - b.position);
    this.positions = Uint32Array.from(nodes, ({ position }) => position);
    this.owners = nodes.map(({ name }) => name);
  }

  /** Names the shard that holds every series and resolution of a device. */
  locate(deviceId: string): string {
    const { positions } = this;
    if (positions.length === 0) return this.names[0];
    const position = positionOf(deviceId);
    // The shared `lowerBound` is not used: a second kind of array would slow it for the rollup cache.
    let low = 0;
    let high = positions.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (positions[middle] < position) low = middle + 1;
      else high = middle;
    }
    return this.owners[low % positions.length];
  }
}
