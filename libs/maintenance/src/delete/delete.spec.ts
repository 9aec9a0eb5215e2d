import { DAY, MemorySite, TODAY } from '../../../../test/support/memory-site';

const START = TODAY - 20 * DAY;
const day = (n: number) => START + n * DAY;

async function registerSite(levels: number[]) {
  const site = new MemorySite({ USAGE_FIELDS: 'kwh:register' });
  await site.write('a', Object.fromEntries(levels.map((level, n) => [day(n), level])));
  return site;
}

it('books the rise across a deleted span, takes its event back, and raises no mark', async () => {
  const site = await registerSite([100, 110, 7, 130, 140]);
  expect(site.events('a')).toMatchObject([{ kind: 'passed-over' }]);
  const marks = site.database.recentMarks(0, '').others.size;
  expect(await site.delete({ from: day(2), to: day(3) })).toEqual({ differing: [] });
  expect(site.days('a')).toEqual([10, 0, 20, 10, 0]);
  expect(site.events('a')).toEqual([]);
  expect(site.database.recentMarks(0, '').others.size).toBe(marks);
});

it('leaves an event where the rise across a span began among expired minutes', async () => {
  const site = await registerSite([100, 110, 120, 130, 140]);
  site.expire(19 * DAY);
  await site.delete({ from: day(2), to: day(3) });
  expect(site.events('a')).toMatchObject([{ kind: 'gap', amount: 0, to: day(3) }]);
  await site.verify({ repair: true });
  expect(site.events('a')).toHaveLength(1);
});

it('fails while InfluxDB refuses that event, and stores it when it is run again', async () => {
  const site = await registerSite([100, 110, 120, 130, 140]);
  site.expire(19 * DAY);
  const span = { from: day(2), to: day(3) };
  site.onOpen = ({ store }) =>
    Object.assign(store, { refuses: (tier: unknown) => tier === 'events' });
  await expect(site.delete(span)).rejects.toThrow(/rise across the span.*refused.*unfinished/s);
  site.onOpen = undefined;
  await site.delete(span);
  expect(site.events('a')).toMatchObject([{ kind: 'gap', amount: 0, to: day(3) }]);
});

it('needs no such event for a span that begins before anything is kept', async () => {
  const site = await registerSite([100, 110, 120, 130, 140]);
  site.expire(19 * DAY);
  site.onOpen = ({ store }) =>
    Object.assign(store, {
      horizon: (tier: unknown) => Promise.resolve(tier === 'events' ? day(-5) : -Infinity),
      refuses: (_: unknown, { minute }: { minute: number }) => minute < day(-5),
    });
  expect(await site.delete({ from: day(-9), to: day(3) })).toEqual({ differing: [] });
  expect(site.days('a')).toEqual([10, 0]);
});

it('books the rise across a span that an interrupted run has left empty', async () => {
  const site = await registerSite([100, 110, 120, 130, 140]);
  const span = { from: day(2), to: day(3) };
  site.onOpen = ({ store }) =>
    Object.assign(store, { write: () => Promise.reject(new Error('killed')) });
  await expect(site.delete(span)).rejects.toThrow('unfinished');
  site.onOpen = undefined;
  expect(await site.delete(span)).toEqual({ differing: [] });
  expect(site.days('a')).toEqual([10, 0, 20, 10, 0]);
  expect(await site.delete({ from: day(9), to: day(10) })).toBe('nothing-stored');
});

it.each([
  ['have expired', (site: MemorySite) => site.expire(DAY)],
  ['are missing', (site: MemorySite) => site.removeMinutes({ from: START, to: START + 1 })],
])('refuses to split a window whose minutes %s, and takes whole ones', async (_, lose) => {
  const site = new MemorySite();
  await site.write('a', { [START]: 1, [START + 3]: 2, [START + 5]: 4 });
  lose(site);
  await expect(site.delete({ from: START + 2, to: START + 5 })).rejects.toThrow(
    'Delete whole windows',
  );
  expect(site.days('a')).toEqual([7]);
  await site.delete({ from: START, to: START + 5 });
  expect(site.days('a')).toEqual([4]);
});

it('refuses an empty value for a tag that no series has, which would select the whole device', async () => {
  const site = new MemorySite();
  await site.write('a', { [START]: 1 });
  site.database.put(0, { key: 'device_id=a,site=north', minute: START, values: [2] });
  await expect(site.delete({ tags: { sitee: '' } })).rejects.toThrow(
    /no stored series.*"sitee".*site$/i,
  );
  expect(await site.delete({ tags: { sitee: 'x' } })).toBe('nothing-stored');
  await site.delete({ tags: { site: '' } });
  expect([...site.database.tier(0).keys()]).toEqual(['device_id=a,site=north']);
});

it("refuses to delete the register's reading that ends a closed period", async () => {
  const site = await registerSite([100, 110, 120, 130]);
  site.env.CLOSED_BEFORE = new Date(day(1) * 60_000).toISOString();
  await expect(site.delete({ from: day(1), to: day(3) })).rejects.toThrow('a minute later');
  await site.delete({ from: day(1) + 1, to: day(3) });
  expect(site.days('a')).toEqual([10, 0, 20, 0]);
});
