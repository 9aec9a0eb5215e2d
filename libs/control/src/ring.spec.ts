import { createHash } from 'node:crypto';
import { positionOf, Ring } from './ring';

// Computed from the specification by a separate program. They must never change.
const VECTORS: [id: string, position: number, ab: string, abc: string, abcd: string][] = [
  ['meter-1', 0xed7601c7, 'a', 'a', 'a'],
  ['meter-2', 0x0b131c15, 'b', 'b', 'd'],
  ['meter-3', 0x79b46568, 'a', 'c', 'c'],
  ['meter-4', 0xe56f8243, 'b', 'c', 'c'],
  ['42', 0x28ec2cbd, 'b', 'b', 'b'],
  ['a b,c=d', 0x1b5ec296, 'a', 'a', 'a'],
  ['계량기-7', 0xf852bb3a, 'a', 'a', 'a'],
  ['compteur-é🔌', 0xefe8fbed, 'b', 'b', 'd'],
  ['a#0', 0x87484091, 'a', 'a', 'a'],
];
const DIGEST_OF_TEN = '97125a0ae0ba70b16fe95fadc19e1d72249f934b4527349c0d3dbe026080e469';
const PAST_THE_END = { id: 'meter-285', shard: 'a' };

const ten = (name: (index: number) => string) => Array.from({ length: 10 }, (_, i) => name(i));
const devices = (id: (index: number) => string) => Array.from({ length: 100_000 }, (_, i) => id(i));
const LETTERS = ten((i) => 'abcdefghij'[i]);
const METERS = devices((i) => `meter-${i}`);

describe('Ring', () => {
  const rings = [2, 3, 4].map((size) => new Ring(LETTERS.slice(0, size)));

  it.each(VECTORS)('places %s as the stored format says', (id, position, ...shards) => {
    expect(positionOf(id)).toBe(position);
    expect(rings.map((ring) => ring.locate(id))).toEqual(shards);
  });

  it('wraps from the last virtual node to the first', () => {
    expect(rings[0].locate(PAST_THE_END.id)).toBe(PAST_THE_END.shard);
  });

  it('places 100,000 devices as the stored format says, in any order of the names', () => {
    for (const names of [LETTERS, LETTERS.toReversed()]) {
      const ring = new Ring(names);
      const placed = METERS.map((id) => ring.locate(id)).join('');
      expect(createHash('sha256').update(placed).digest('hex')).toBe(DIGEST_OF_TEN);
    }
  });

  it('gives everything to a lone shard, and refuses to have none', () => {
    expect(new Ring(['only']).locate('meter-1')).toBe('only');
    expect(() => new Ring([])).toThrow('at least one shard');
  });

  it.each([
    ['letters', LETTERS, METERS],
    ['numbers', ten(String), devices(String)],
    [
      'hosts',
      ten((i) => `influx-${i}.eu-west1`),
      devices((i) => `70B3D57ED${(i * 16).toString(16).padStart(7, '0')}`),
    ],
  ])('stays within 10%% of even, and moves 1/N to a new node only: %s', (_, names, ids) => {
    let before = ids.map(() => names[0]);
    for (let size = 2; size <= 10; size++) {
      const ring = new Ring(names.slice(0, size));
      const placed = ids.map((id) => ring.locate(id));
      const unevenness = (count: number) => Math.abs((count * size) / ids.length - 1);
      for (const name of ring.names) {
        expect(unevenness(placed.filter((shard) => shard === name).length)).toBeLessThan(0.1);
      }
      const moved = placed.filter((shard, index) => shard !== before[index]);
      expect(new Set(moved)).toEqual(new Set([names[size - 1]]));
      expect(unevenness(moved.length)).toBeLessThan(0.1);
      before = placed;
    }
  });
});
