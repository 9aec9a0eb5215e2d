import { COSTS } from '#config';
import { formatMinute } from '#readings';
import { DAY, MemorySite, TODAY } from '../../../test/support/memory-site';
import { diskGrowth, keepMinutesFor } from './retention';

const keep = (site: MemorySite, dryRun = false) =>
  site.withShard((shard) => keepMinutesFor(shard, 400 * DAY, dryRun));

it('sets the retention of the minutes alone, and records where the rollups go', async () => {
  const site = new MemorySite();
  expect([await keep(site, true), site.keep.minutes]).toEqual([true, Infinity]);
  expect([await keep(site), await keep(site)]).toEqual([true, false]);
  expect(site.keep).toEqual({ minutes: 400 * DAY, rollups: Infinity });
  expect(await site.withShard(({ meaning }) => Promise.resolve(meaning.recorded))).toBe(true);
});

it.each<[string, (site: MemorySite) => unknown, string]>([
  ['minutes have no rollups yet', (site) => site.put(0, 'a', TODAY, [1]), 'sluice migrate'],
  ['the rollups expire sooner', (site) => (site.keep.rollups = 30 * DAY), 'only 30d'],
  [
    "another program's points would expire too",
    (site) =>
      site.withShard(({ admin }) =>
        admin.writePoints({ bucket: 'minutes', name: 'weather' }, new Map([['c', ['float']]]), [
          { key: 'city=x', timeNs: 0n, fields: new Map([['c', 1]]) },
        ]),
      ),
    'also holds weather',
  ],
])('changes nothing where %s', async (_, prepare, problem) => {
  const site = new MemorySite();
  await prepare(site);
  await expect(keep(site)).rejects.toThrow(problem);
  expect(site.keep.minutes).toBe(Infinity);
});

describe('after a migration in a closed period', () => {
  async function migrated(prepare: (site: MemorySite) => unknown) {
    const site = new MemorySite({ USAGE_FIELDS: 'kwh:register' });
    await site.write('a', { [TODAY - 120]: 100, [TODAY - 60]: 101 });
    site.env.CLOSED_BEFORE = formatMinute(TODAY);
    await prepare(site);
    site.env.TIME_ZONE = 'Atlantic/Reykjavik';
    await site.migrate();
    return site;
  }

  it("is set although a register's closing reading came too late to be booked", async () => {
    const site = await migrated((one) => one.write('a', { [TODAY]: 102 }));
    expect([await keep(site), site.days('a')]).toEqual([true, [1, 0]]);
  });

  it('is refused while minutes there have no rollup, and the way out that it names works', async () => {
    const site = await migrated((one) => one.put(0, 'b', TODAY - 60, [7]));
    await expect(keep(site)).rejects.toThrow('CLOSED_BEFORE, so leave that unset');
    delete site.env.CLOSED_BEFORE;
    await site.migrate();
    expect(await keep(site)).toBe(true);
  });
});

it("works the disk's growth out from the last day of a sample of the devices", async () => {
  const site = new MemorySite();
  for (let device = 0; device < 200; device++) {
    for (const minute of [TODAY - DAY, TODAY, TODAY + 1]) site.put(0, `m${device}`, minute, [1]);
    site.put(1, `m${device}`, TODAY, [2, 2]);
  }
  const growth = await site.withShard(({ admin }) => diskGrowth(admin, [0, 1, 2]));
  expect(growth.minutesBytesPerDay).toBeCloseTo(400 * COSTS.diskBytesPerValue);
  expect(growth.rollupsBytesPerDay).toBeCloseTo(400 * COSTS.diskBytesPerValue);
});
