import type { Rig } from '../../support';
import { range, thisMinute } from '../../support/meters';

export const SETTINGS = {
  TIME_ZONE: 'Asia/Seoul',
  ROLLUP_INTERVALS: '15m,1d',
  USAGE_FIELDS: 'usage:sum,total:register',
  INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 100_000,
};
export const HOUSE = 'house-1';
export const ODD_ID = 'a/b.c <b id=sent>&%20+?#é';

const OFFSET = 9 * 3600;
const TODAY = Math.floor((thisMinute() + OFFSET) / 86_400) * 86_400 - OFFSET;

/** The local date, some days from today. */
export const day = (days: number) =>
  new Date((TODAY + OFFSET + days * 86_400) * 1000).toISOString().slice(0, 10);
export const DISPUTED = `${day(-2)}T19:00`;

/**
 * Stores six days and today, by quarter hours. The house lacks six hours four days ago, its register
 * is reset three days ago, a reading is corrected two days ago, and a dead letter names it. The meter
 * with the odd id has two series, and stopped two days ago.
 */
export async function storeWeek(rig: Rig) {
  const start = TODAY - 6 * 86_400;
  let total = 1000;
  const readings = range(Math.floor((thisMinute() - start) / 900) + 1).map((index) => {
    const usage = (2 + Math.round(6 * Math.sin((index * Math.PI) / 96) ** 4) + (index % 3)) / 8;
    total = index === 3 * 96 + 40 ? 5 : total + usage;
    return { timestamp: start + index * 900, usage, total };
  });
  const early = readings.slice(0, 4 * 96);
  await rig.publish(
    { deviceId: HOUSE, readings: readings.toSpliced(2 * 96 + 32, 24) },
    { deviceId: ODD_ID, tags: { phase: 'a' }, readings: early },
    {
      deviceId: ODD_ID,
      tags: { phase: 'b' },
      readings: early.map(({ timestamp }) => ({ timestamp, usage: 1 })),
    },
    { deviceId: '..', readings: early.slice(0, 4) },
    { deviceId: HOUSE, timestamp: start, usage: '<i id=sent>' },
  );
  await rig.allAcked();
  await rig.publish({ deviceId: HOUSE, ...readings[4 * 96 + 76], usage: 1.75 });
  await rig.allAcked();
}
