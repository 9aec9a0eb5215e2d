import { journalPointsOf } from '#readings';
import { DAY, MemorySite, TODAY } from '../../../../test/support/memory-site';

const START = TODAY - 40 * DAY;

/** Stores a reading in the journal and the minutes, as published some minutes after its stamp. */
function sendTo(site: MemorySite, minute: number, value: number, delay: number, second = 0) {
  const series = { deviceId: 'a', key: 'device_id=a' };
  const publishedAtMs = (minute + delay) * 60_000;
  const run = { series, minutes: [minute], values: [value], seconds: [second], publishedAtMs };
  const [time] = journalPointsOf({ slotSeconds: 1 }, run).nanoseconds;
  site.database.journal.put({ key: series.key, minute, values: [value] }, time);
  site.put(0, 'a', minute, [value]);
}

it('stores a missing event and takes back a stale one, once', async () => {
  const site = new MemorySite({ USAGE_FIELDS: 'kwh:register' });
  await site.write('a', { [START]: 400, [START + 1]: 401, [START + 2]: 300, [START + 3]: 301 });
  expect(site.events('a')).toMatchObject([{ kind: 'fall' }]);
  for (const [offset, level] of [
    [2, 402],
    [3, 403],
    [6, 9],
    [7, 404],
  ])
    site.put(0, 'a', START + offset, [level]);

  const { differences, summary } = await site.verify({ repair: true });
  expect(differences.filter(({ tier }) => tier === 'events')).toMatchObject([
    { kind: 'wrong-event', repaired: true },
    { kind: 'missing-event', repaired: true },
  ]);
  expect(summary).toMatchObject({ remaining: 0, found: { 'passed-over': 1 } });
  expect(site.events('a')).toMatchObject([{ kind: 'passed-over', minute: START + 6 }]);
  expect(site.days('a')).toEqual([4]);
  expect((await site.verify()).differences).toEqual([]);
});

it('judges a day by readings that lie months away', async () => {
  const site = new MemorySite({ USAGE_FIELDS: 'kwh:register' });
  await site.write('a', { [START - 90 * DAY]: 100, [START + DAY]: 137 });
  site.put(1, 'a', START + DAY - 5, [0, 0]);
  await site.verify({ repair: true, range: { from: START, to: START + DAY } });
  expect(site.column(1, 'a')).toContainEqual([START + DAY - 5, 37]);
});

it('knows that a step was booked from a reading, days before the range, that is gone', async () => {
  const site = new MemorySite({ USAGE_FIELDS: 'kwh:register' });
  const gone = START - 3 * DAY + 61;
  await site.write('a', { [gone - DAY]: 100, [gone]: 110, [START + 61]: 125 });
  site.removeMinutes({ from: gone, to: gone + 1 });
  const { differences, summary } = await site.verify({ range: { from: START, to: START + DAY } });
  expect([differences, summary.counts.expiredWindows]).toEqual([[], 1]);
});

it('does not shorten a day whose minutes InfluxDB has left out of its answer', async () => {
  const site = new MemorySite();
  await site.write('a', { [START]: 10, [START + 1]: 10, [START + 600]: 10 });
  site.removeMinutes({ from: START + 1, to: START + 601 });
  const { differences, summary } = await site.verify({ repair: true });
  expect(differences).toMatchObject([
    { kind: 'wrong-values', held: 'fewer' },
    { kind: 'no-minutes' },
  ]);
  expect([summary.remaining, site.days('a')]).toEqual([2, [30]]);
});

it('guesses no function where the settings are recorded, and repairs nothing under others', async () => {
  const site = new MemorySite();
  const readings = [...Array(15).keys()];
  await site.write('a', Object.fromEntries(readings.map((n) => [START + n, n + 1])));
  for (const n of [0, 5, 10]) site.put(1, 'a', START + n, [n + 5, 5]);
  site.env.USAGE_FIELDS = 'usage:max';
  await expect(site.verify({ repair: true })).rejects.toThrow('sluice migrate');
  site.env = {};
  expect((await site.verify({ repair: true })).summary).toMatchObject({
    remaining: 0,
    counts: { repaired: 3 },
  });
});

it('finds a resent total whose parts lie beyond the range, and keeps it once they have expired', async () => {
  const site = new MemorySite({ JOURNAL: 'auto' });
  const evening = START + 18 * 60;
  for (let hour = 0; hour < 24; hour++) sendTo(site, evening + hour * 60, 1, 1);
  sendTo(site, evening, 12, 2 * DAY);
  const total = { kind: 'resent-total', from: evening, to: evening + 661, amount: 11 };

  await site.verify({ repair: true, range: { from: START, to: START + DAY } });
  expect(site.events('a')).toMatchObject([total]);
  await site.verify({ repair: true });
  expect((await site.verify()).differences).toEqual([]);
  site.expire(10 * DAY);
  const { summary } = await site.verify({ repair: true });
  expect(summary.found).toEqual({ 'resent-total': 1 });
});

it('mends two events that lie at one minute in one repair', async () => {
  const site = new MemorySite({ JOURNAL: 'auto' });
  // The total has another stamp than the reading that it replaces, which is an event too.
  for (let minute = 0; minute < 10; minute++) sendTo(site, START + minute, 1, 1, 2);
  sendTo(site, START + 5, 5, DAY);
  const { summary } = await site.verify({ repair: true });
  expect(site.events('a').map(({ kind }) => kind)).toEqual(['replaced', 'resent-total']);
  expect(summary).toMatchObject({ remaining: 0, counts: { changingWindows: 0 } });
});
