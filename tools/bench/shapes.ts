// The shapes of backfill that cost the most to roll up. Their register is the field `energy`.
import { gzipSync } from 'node:zlib';
import type { Rig } from '../../test/support';
import { DAY, thisMinute } from './traffic';

export const WITH_REGISTER = 'usage:sum,energy:register';

export interface Shape {
  /** Stores the minutes that the backfill lands amid. */
  readonly prepare?: (rig: Rig) => Promise<void>;
  readonly publish: (rig: Rig) => void;
  /** Throws unless the backfill has the right rollups. */
  readonly check: (rig: Rig) => Promise<void>;
}

const READINGS_PER_MESSAGE = 200;
const DIP_CONTEXT_MINUTES = 14 * DAY;

const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
const daysAgo = (days: number): number => (Math.floor(thisMinute() / DAY) - days) * DAY;

function publisherOf(bodies: readonly unknown[]): Shape['publish'] {
  const zipped = bodies.map((body) => gzipSync(JSON.stringify(body), { level: 1 }));
  const attributes = { 'content-encoding': 'gzip' };
  return ({ standIn, feed }) => {
    for (const body of zipped) standIn.publish(feed.topic, body, { attributes });
  };
}

function expectSum(column: string, prefix: string, wanted: number, when = ''): Shape['check'] {
  const statement = `SELECT sum(${column}) AS total FROM usage_5m WHERE device_id =~ /^${prefix}-/ ${when}`;
  return async (rig) => {
    const total = (await rig.query(statement)).at(0)?.total;
    if (total !== wanted) throw new Error(`${statement} gives ${String(total)}, not ${wanted}`);
  };
}

/** One old reading for each of many registers, none of which the worker has seen. */
export function manyRegisters(count: number): Shape {
  const timestamp = (daysAgo(3) + 2) * 60;
  const bodies = range(count / READINGS_PER_MESSAGE).map((message) =>
    range(READINGS_PER_MESSAGE).map((n) => ({
      deviceId: `once-${message}-${n}`,
      timestamp,
      energy: 1000,
    })),
  );
  return { publish: publisherOf(bodies), check: expectSum('samples', 'once', count) };
}

/** A late dip in each of some registers, amid two weeks of minutes that each rise by 1. */
export function lateDips(count: number): Shape {
  const first = daysAgo(16);
  const window = first + DIP_CONTEXT_MINUTES / 2;
  const dipOf = (n: number): object => ({
    deviceId: `dip-${n}`,
    timestamp: (window + 2) * 60,
    energy: 500,
  });
  return {
    async prepare({ influx, database }) {
      for (const n of range(count)) {
        const lineOf = (row: number): string =>
          `usage_1m,device_id=dip-${n} energy=${100_000 + row} ${(first + row) * 60}`;
        await influx.write(database, range(DIP_CONTEXT_MINUTES).map(lineOf));
      }
    },
    publish: publisherOf(range(count).map(dipOf)),
    check: expectSum('energy', 'dip', 5 * count, `AND time = ${window}m`),
  };
}

/** Messages that are each too large for the bucket, with one present reading of every series. */
export function manySeries(messages: number, series: number): Shape {
  const timestamp = thisMinute() * 60;
  const bodies = range(messages).map((message) =>
    range(series).map((n) => ({
      deviceId: `wide-${n}`,
      timestamp: timestamp - message * 60,
      usage: 1,
    })),
  );
  return { publish: publisherOf(bodies), check: expectSum('usage', 'wide', messages * series) };
}

/** A register that rises by 1 a minute, and whose every third reading is stuck at one value. */
export function flappingRegister(days: number): Shape {
  const first = daysAgo(days + 1);
  const readings = range(days * DAY + 1).map((row) => ({
    timestamp: (first + row) * 60,
    energy: row % 3 === 1 ? 500 : 100_000 + row,
  }));
  return {
    publish: publisherOf([{ deviceId: 'flapping-0', readings }]),
    check: expectSum('energy', 'flapping', days * DAY),
  };
}
