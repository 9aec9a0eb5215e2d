import type { MeterEventKind } from '#rollup';

export interface RegisterCase {
  readonly name: string;
  /** One a minute. */
  readonly readings: readonly number[];
  /** As in `USAGE_FIELDS`, after `register`. */
  readonly options: string;
  readonly total: number;
  readonly events: readonly MeterEventKind[];
}

const SENTINEL = 2 ** 32 - 1;
const stuck = new Array<number>(100).fill(SENTINEL / 10);

const TABLE: [string, number[], number, MeterEventKind[], string?][] = [
  ['a rise', [100, 101], 1, []],
  ['a stray zero', [400, 0, 401], 1, []],
  ['jitter', [215.7, 215.6, 215.7], 0, ['passed-over']],
  ['a reset', [900, 0, 1, 2], 2, ['reset']],
  ['a dip', [20000, 20000.1, 300, 20000.3, 20000.4], 0.4, ['passed-over']],
  ['a spike', [12, 12.01, 12020, 12.03, 12.04], 0.04, ['passed-over']],
  ['a stuck sentinel', [8000, 8000.1, ...stuck, 8000.1, 8000.2], 0.2, ['passed-over']],
  ['a deep rollback', [12, 12.1, 9, 9.1, 9.2], 0.3, ['fall']],
  ['a shallow rollback', [47, 47.1, 45, 45.1, 45.2], 0.3, ['fall']],
  ['a swap', [15000, 15001, 4200, 4201, 4202], 3, ['fall']],
  [
    'a spike after a swap',
    [15000, 15001, 4200, 4201, 4202, SENTINEL, 4203, 4204],
    5,
    ['fall', 'passed-over'],
  ],
  ['a spike after a rollback', [12, 12.1, 9, 9.1, 9100, 9.2, 9.3], 0.4, ['fall', 'passed-over']],
  ['a swap upwards', [15000, 15001, 26500, 26501, 26502], 3, ['above-max'], ':max=5/m'],
  ['a new meter', [0, 0, 0, 14, 20], 20, []],
  ['zeros while booting', [0, 0, 20000, 20001], 1, ['fall']],
  ['a wrap', [838800, 838850, 39.2, 89.2], 150, ['wrap'], ':wraps=838860.8'],
  ['a wrap of an idle meter', [99999, 99999, 3, 3, 4], 5, ['wrap'], ':wraps=100000'],
  ['charging sessions', [0, 900, 0, 850, 1700], 2600, [], ':resets'],
  ['solar export', [2, 1, 0.5, -1, -2], -4, [], ':net'],
  ['a spike that has not returned', [12, 12.01, 12.02, 12020], 12008, ['surge']],
];

/** What real meters do, and what `register` must make of it. */
export const REGISTER_CASES: readonly RegisterCase[] = TABLE.map(
  ([name, readings, total, events, options = '']) => ({ name, readings, total, events, options }),
);
