import { lines, run } from '../../../../test/support/import';

const TIME = '2026-01-01T00:00:00Z';
const BARE = JSON.stringify({ deviceId: 'm', timestamp: TIME, usage: 1 });
const WHOLE = JSON.stringify({ data: btoa(BARE), publishTime: TIME });

it('says which messages a journal will take for new', async () => {
  const { notes } = await run({ 'a.ndjson': lines(WHOLE, BARE) }, { journal: '1m' });
  expect(notes).toEqual([expect.stringMatching(/no publish time.*any correction.*\(line 2\)/)]);
});

it('says nothing with no journal, or once they are dated', async () => {
  expect((await run({ 'a.ndjson': BARE }, { journal: 'off' })).notes).toEqual([]);
  const { notes, messages } = await run(
    { 'a.ndjson': BARE },
    { journal: '1m', attribute: [['sluice-publish-time', TIME]] },
  );
  expect(notes).toEqual([]);
  expect(messages[0].attributes).toEqual({ 'sluice-publish-time': '2026-01-01T00:00:00.000Z' });
});
