import { lines, run, table } from '../../../../test/support/import';

const TIME = '2026-01-01T00:00:00Z';
const BARE = JSON.stringify({ deviceId: 'm', timestamp: TIME, usage: 1 });
const WHOLE = JSON.stringify({ data: btoa(BARE), publishTime: TIME });

it('says which messages a journal will take for new', async () => {
  const { notes } = await run({ 'a.ndjson': lines(WHOLE, BARE) }, { journal: '1m' });
  expect(notes).toEqual([expect.stringMatching(/no publish time.*any correction.*\(line 2\)/)]);
});

it('says nothing with no journal, if none is dated, or once all are', async () => {
  expect((await run({ 'a.ndjson': BARE }, { journal: 'auto' })).notes).toEqual([]);
  expect((await run({ 'a.ndjson': lines(WHOLE, BARE) }, { journal: 'off' })).notes).toEqual([]);
  expect((await run({ 'a.ndjson': BARE }, { journal: 'off' })).notes).toEqual([]);
  const { notes, messages } = await run(
    { 'a.ndjson': BARE },
    { journal: '1m', attribute: [['sluice-publish-time', TIME]] },
  );
  expect(notes).toEqual([]);
  expect(messages[0].attributes).toEqual({ 'sluice-publish-time': '2026-01-01T00:00:00.000Z' });
});

const recorded = (attributes: object) => JSON.stringify({ data: 'e30=', attributes });
const OLD = { batch: 'june', 'sluice-job-total': '900', site: 'x' };

it('names the job and its total over all files, on every message', async () => {
  const { messages } = await run(
    { 'a.csv': table('m;2026-01-01;1', 'n;2026-01-01;2'), 'b.ndjson': lines(recorded(OLD)) },
    { job: 'july', jobAttribute: 'batch' },
  );
  const job = { batch: 'july', 'sluice-job-total': '3' };
  expect(messages.map(({ attributes }) => attributes)).toEqual([
    { 'sluice-format': 'json', ...job },
    { 'sluice-format': 'json', ...job },
    { site: 'x', ...job },
  ]);
});

it("leaves out a recording's job, and says so", async () => {
  const { messages, notes } = await run({ 'b.ndjson': recorded(OLD) }, { jobAttribute: 'batch' });
  expect(messages[0].attributes).toEqual({ site: 'x' });
  expect(notes).toEqual([expect.stringMatching(/earlier job are left out.*line 1/)]);
});

it("counts the job's attributes against Pub/Sub's limit before it publishes", async () => {
  const full = Object.fromEntries(Array.from({ length: 99 }, (_, i) => [`k${i}`, 'v']));
  await expect(run({ 'b.ndjson': recorded(full) }, { job: 'j' })).rejects.toThrow(/101 attributes/);
});
