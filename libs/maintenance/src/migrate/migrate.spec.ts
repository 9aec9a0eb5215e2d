import { formatMinute } from '#readings';
import { DAY, MemorySite, TODAY } from '../../../../test/support/memory-site';

const START = TODAY - 20 * DAY;
const day = (n: number) => START + n * DAY;
/** A reading at each midnight. Day `n` uses `n + 1`. */
const midnights = (days: number) =>
  Object.fromEntries([...Array(days + 1).keys()].map((n) => [day(n), [1000 + (n * (n + 1)) / 2]]));
const meaningOf = (site: MemorySite) => site.withShard(({ meaning }) => Promise.resolve(meaning));

async function releasedSite(days: number) {
  const site = new MemorySite({ USAGE_FIELDS: 'kwh:register' });
  await site.writeAsEarlierRelease('a', midnights(days));
  return site;
}

describe("an earlier release's registers", () => {
  it('keep workers off until one migration has moved each step before its reading', async () => {
    const site = await releasedSite(4);
    expect(site.days('a')).toEqual([0, 1, 2, 3, 4]);
    await expect(site.write('a', {})).rejects.toThrow('sluice migrate');
    expect(await site.migrate()).toMatchObject({ seam: -Infinity, left: [] });
    expect(site.days('a')).toEqual([1, 2, 3, 4, 0]);
    expect(await site.migrate()).toBe('up-to-date');
    expect((await site.verify()).differences).toEqual([]);
  });

  it('leave a closed period as it was, with the step at its end booked once', async () => {
    const site = await releasedSite(4);
    site.env.CLOSED_BEFORE = formatMinute(day(2));
    expect(await site.migrate()).toMatchObject({ seam: day(2), left: [{ reason: 'closed' }] });
    expect(site.days('a')).toEqual([0, 1, 2 + 3, 4, 0]);
    await site.write('a', { [day(2)]: 1003 });
    expect(site.days('a')).toEqual([0, 1, 5, 4, 0]);
    expect((await site.verify()).differences).toEqual([]);
    expect(await site.migrate()).toBe('up-to-date');

    delete site.env.CLOSED_BEFORE;
    expect(await site.migrate()).toMatchObject({ seam: -Infinity });
    expect(site.days('a')).toEqual([1, 2, 3, 4, 0]);
    expect(await meaningOf(site)).toMatchObject({ meaningFrom: -Infinity, bookingFrom: -Infinity });
  });

  it('keep their hints until each that cannot be judged is stored as an event', async () => {
    const site = await releasedSite(4);
    site.env.CLOSED_BEFORE = formatMinute(day(2));
    const hints = { bucket: 'rollups', name: 'usage_hints' };
    const timeNs = BigInt(day(1)) * 60_000_000_000n;
    const hint = { key: 'device_id=a', timeNs, fields: new Map([['kwh', 1]]) };
    const types = new Map([['kwh', ['float']]]);
    await site.withShard(({ admin }) => admin.writePoints(hints, types, [hint]));
    site.onOpen = ({ store }) =>
      Object.assign(store, {
        refuses: (tier: unknown, { minute }: { minute: number }) =>
          tier === 'events' && minute === day(1),
      });
    await expect(site.migrate()).rejects.toThrow('could not be stored as an event');
    site.onOpen = undefined;
    await site.migrate();
    expect(site.events('a')).toMatchObject([{ kind: 'unchecked', minute: day(1) }]);
  });

  it.each([15, 2])('lose no step where minutes are kept for %i days', async (kept) => {
    const site = await releasedSite(20);
    site.expire(kept * DAY);
    await site.migrate();
    const { meaningFrom } = await meaningOf(site);
    expect(meaningFrom).toBeGreaterThan(site.horizon);
    expect(meaningFrom).toBeLessThanOrEqual(TODAY);
    expect(site.days('a').reduce((a, b) => a + b)).toBe(210);
  });

  it('keep the seam of an interrupted migration, although more minutes have expired since', async () => {
    const site = await releasedSite(20);
    await site.writeAsEarlierRelease('b', midnights(20));
    site.expire(17 * DAY);
    site.onOpen = ({ store }) =>
      Object.assign(store, {
        refuses: (_: unknown, { key }: { key: string }) => key.endsWith('b'),
      });
    await expect(site.migrate()).rejects.toThrow('unfinished');
    site.onOpen = undefined;
    site.expire(14 * DAY);
    await site.migrate();
    for (const id of ['a', 'b']) expect(site.days(id).reduce((a, b) => a + b)).toBe(210);
  });
});

it("books a register's step at the seam once when another field changes its function", async () => {
  const site = new MemorySite({ USAGE_FIELDS: 'usage:sum,kwh:register' });
  for (const n of [0, 1, 2, 3])
    await site.write('a', { [day(n)]: [1, 100 + 10 * n], [day(n) + 1]: [2, NaN] });
  site.env = { USAGE_FIELDS: 'usage:max,kwh:register', CLOSED_BEFORE: formatMinute(day(2)) };
  await site.migrate();
  expect(site.days('a', 0)).toEqual([3, 3, 2, 2]);
  expect(site.days('a', 1)).toEqual([10, 10, 10, 0]);
});

it('records from when a sum is a register, after some of its minutes have expired', async () => {
  const site = new MemorySite({ USAGE_FIELDS: 'kwh:sum' });
  await site.write('a', midnights(4));
  site.expire(19 * DAY);
  site.env.USAGE_FIELDS = 'kwh:register';
  await site.migrate();
  expect(site.days('a')).toEqual([1000, 1001, 3, 4, 0]);
  expect(await meaningOf(site)).toMatchObject({
    meaningFrom: day(2),
  });
});

it('refuses to leave the window that workers must go on writing', async () => {
  const site = new MemorySite();
  await site.write('a', { [TODAY]: 1, [TODAY + 1]: 2 });
  site.removeMinutes({ from: TODAY, to: TODAY + 1 });
  site.env.USAGE_FIELDS = 'usage:max';
  await expect(site.migrate()).rejects.toThrow('Send its minutes again');
  expect(site.days('a')).toEqual([3]);
});

it('builds days with new edges from the first rollups where the minutes have expired', async () => {
  const site = new MemorySite();
  await site.write('a', { [day(0) + 600]: 1, [day(0) + 1200]: 2 });
  site.expire(DAY);
  site.env.TIME_ZONE = 'Asia/Seoul';
  expect(await site.migrate()).toMatchObject({ added: 2, deleted: 1, left: [] });
  expect(site.column(2, 'a')).toEqual([
    [day(0) - 540, 1],
    [day(1) - 540, 2],
  ]);
});

it('keeps a day with old edges that holds more than the tiers below it', async () => {
  const site = new MemorySite();
  await site.write('a', { [day(0) + 600]: 1 });
  site.put(2, 'a', day(0), [90, 90]);
  site.env.TIME_ZONE = 'Asia/Seoul';
  expect(await site.migrate()).toMatchObject({
    added: 0,
    deleted: 0,
    left: [{ reason: 'no-minutes' }],
  });
  expect(site.days('a')).toEqual([90]);
});

it('shortens a day that has the same start in the new zone, and ends an hour sooner', async () => {
  const site = new MemorySite();
  const change = Date.UTC(2026, 2, 29) / 60_000;
  await site.write('a', { [change]: 1, [change + 1400]: 2, [change + DAY]: 4 });
  site.env.TIME_ZONE = 'Europe/London';
  await site.migrate();
  expect(site.column(2, 'a')).toEqual([
    [change, 1],
    [change + 1380, 6],
  ]);
});
