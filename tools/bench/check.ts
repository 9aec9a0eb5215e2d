import { type Row, sameValue } from '../../test/support';
import { type Block, idOf, pointsOf, valueOf } from './traffic';

export type Query = (statement: string) => Promise<Row[]>;

export interface Differences {
  lost: number;
  wrong: number;
}

const TIER_MINUTES: Record<string, number> = { '1m': 1, '5m': 5, '1h': 60, '1d': 1440 };
const POINTS_PER_QUERY = 50_000;
const METERS_PER_QUERY = 100;
/** Without it a query may end at the present, and a reading can be ahead of that. */
const ALL_TIME = 'time < now() + 2d';

/** What one meter should have at a resolution, by time in seconds. */
export function expectedRows(
  block: Block,
  meter: number,
  tier: string,
): Map<number, { usage: number; samples: number }> {
  const rows = new Map<number, { usage: number; samples: number }>();
  const rowAt = (minute: number): { usage: number; samples: number } => {
    const time = (minute - (minute % TIER_MINUTES[tier])) * 60;
    const row = rows.get(time) ?? { usage: 0, samples: 0 };
    rows.set(time, row);
    return row;
  };
  for (let index = 0; index < block.minutes; index++) {
    const minute = block.firstMinute + index;
    const value = valueOf(block, meter, minute);
    const row = rowAt(minute);
    row.samples++;
    if (!block.register || tier === '1m') row.usage += value;
    // A register's step is booked in the minute before its reading.
    else if (index > 0) rowAt(minute - 1).usage += value - valueOf(block, meter, minute - 1);
  }
  return rows;
}

/** Compares each stored point of these meters with what was sent. */
export async function compare(
  query: Query,
  block: Block,
  meters: readonly number[],
  tier: string,
): Promise<Differences> {
  const found = { lost: 0, wrong: 0 };
  const step = Math.min(METERS_PER_QUERY, Math.ceil(POINTS_PER_QUERY / block.minutes));
  for (let from = 0; from < meters.length; from += step) {
    const expected = new Map(
      meters.slice(from, from + step).map((m) => [idOf(block, m), expectedRows(block, m, tier)]),
    );
    const devices = [...expected.keys()].map((id) => `device_id = '${id}'`).join(' OR ');
    const statement = `SELECT * FROM usage_${tier} WHERE (${devices}) AND ${ALL_TIME} GROUP BY *`;
    for (const { device_id: id, time, usage, samples = 1 } of await query(statement)) {
      const rows = expected.get(String(id));
      const wanted = rows?.get(time);
      rows?.delete(time);
      if (!wanted || !sameValue(usage, wanted.usage) || samples !== wanted.samples) found.wrong++;
    }
    for (const rows of expected.values()) found.lost += rows.size;
  }
  return found;
}

/** Throws unless the totals of all meters, and each point of twenty, are what was sent. */
export async function check(query: Query, block: Block, tiers: readonly string[]): Promise<void> {
  let [sum, rise] = [0, 0];
  const lastMinute = block.firstMinute + block.minutes - 1;
  for (let meter = 0; meter < block.meters; meter++) {
    for (let minute = block.firstMinute; minute <= lastMinute; minute++) {
      sum += valueOf(block, meter, minute);
    }
    rise += valueOf(block, meter, lastMinute) - valueOf(block, meter, block.firstMinute);
  }
  const sample = [
    ...new Set(Array.from({ length: 20 }, (_, i) => Math.floor((i * (block.meters - 1)) / 19))),
  ];
  await Promise.all(
    tiers.map(async (tier) => {
      const counted = tier === '1m' ? 'count(usage)' : 'sum(samples)';
      const statement = `SELECT ${counted} AS points, sum(usage) AS usage FROM usage_${tier}`;
      const stored = (await query(`${statement} WHERE ${ALL_TIME}`)).at(0);
      const usage = block.register && tier !== '1m' ? rise : sum;
      if (stored?.points !== pointsOf(block) || !sameValue(stored.usage, usage)) {
        const wanted = JSON.stringify({ points: pointsOf(block), usage });
        throw new Error(`usage_${tier} holds ${JSON.stringify(stored)}, not ${wanted}`);
      }
      const { lost, wrong } = await compare(query, block, sample, tier);
      if (lost + wrong > 0) throw new Error(`usage_${tier}: ${lost} points lost, ${wrong} wrong`);
    }),
  );
}
