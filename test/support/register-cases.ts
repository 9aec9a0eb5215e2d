import type { EventKind } from '#readings';

export interface RegisterCase {
  readonly name: string;
  /** One a minute. */
  readonly readings: readonly number[];
  /** As in `USAGE_FIELDS`, after `register`. */
  readonly options: string;
  readonly total: number;
  readonly events: readonly EventKind[];
}

const SENTINEL = 2 ** 32 - 1;
const stuck = new Array<number>(100).fill(SENTINEL / 10);

const TABLE: [string, number[], number, EventKind[], string?][] = [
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
  ['a spike that has not returned', [12, 12.01, 12.02, 12020], 0.02, ['surge']],
  ['a swap upwards with no max', [8200, 8202, 19_400, 19_401, 19_403], 5, ['surge']],
  ['a large step with no pace to go by', [40, 130], 90, []],
  ['a charger that starts to draw', [3, 3.01, 3.02, 14, 25, 25.01], 22.01, []],
  ['bursts of a new charger', [2, 2.01, 2.02, 12, 12.01, 12.02, 22], 20, []],
  ['one burst of an old charger', [70, 70.01, 70.02, 82, 82.01], 12.01, []],
  ['a meter that sticks and catches up', [60, ...Array<number>(200).fill(61), 262, 263], 203, []],
  ['a signed wrap', [2 ** 31 - 30, 2 ** 31 - 10, 10 - 2 ** 31], 40, ['wrap'], `:wraps=${2 ** 31}`],
  [
    'a signed wrap of the whole dial',
    [2 ** 31 - 10, 10 - 2 ** 31],
    20,
    ['wrap'],
    `:wraps=${2 ** 32}`,
  ],
  ['jitter between restarts', [0, 4, 8, 8.4, 8.3, 8.4, 11], 11, ['passed-over'], ':resets'],
  ['a stray zero between restarts', [0, 4, 8, 12, 0, 17, 21], 21, ['passed-over'], ':resets'],
  [
    'the old value just after a restart',
    [0, 7, 14, 21, 0, 21, 0, 2, 3],
    24,
    ['passed-over'],
    ':resets',
  ],
  ['the old value later on', [0, 2, 4, 6, 8, 0, 0.3, 8, 0.5, 0.9], 8.9, ['passed-over'], ':resets'],
  ['the old value at night', [0, 2, 4, 6, 8, 0, 0, 8, 0, 0, 1], 9, ['passed-over'], ':resets'],
  ['sessions of one reading', [0, 7, 0, 7, 0, 7], 21, [], ':resets'],
  ['short and long sessions', [0, 4, 8, 0, 0.3, 0.7, 0, 0.75, 5], 13.7, [], ':resets'],
];

/** What real meters do, and what `register` must make of it. */
export const REGISTER_CASES: readonly RegisterCase[] = TABLE.map(
  ([name, readings, total, events, options = '']) => ({ name, readings, total, events, options }),
);
