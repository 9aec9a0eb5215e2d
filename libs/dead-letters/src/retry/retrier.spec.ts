import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createDecoder, createLayout } from '#readings';
import { FileSource } from '../files/file-source';
import { DeadLetterFiles, setAsideFiles } from '../files/file-writer';
import { letterOf } from '../model/letter';
import { Sources } from '../read/sources';
import { Retrier } from './retrier';

const MINUTE = 28_000_000;
const layout = createLayout({});

let dir: string;
beforeEach(() => (dir = mkdtempSync(join(tmpdir(), 'sluice-retry-'))));
afterEach(() => rmSync(dir, { recursive: true }));

async function idsIn(directory: string) {
  const ids: string[] = [];
  await new FileSource(directory).read((letters) => ids.push(...letters.map((l) => l.messageId)));
  return ids;
}

/** Retries one letter of 250 readings that are two hours apart. The first differs from its stored minute. */
async function retryWide(publish: (message: object) => Promise<unknown>) {
  const readings = Array.from({ length: 250 }, (_, at) => ({
    timestamp: (MINUTE + 120 * at) * 60,
    usage: 1,
  }));
  const data = Buffer.from(JSON.stringify({ deviceId: 'm', readings }));
  const message = { id: 'wide', data, attributes: {}, publishTimeMs: 1.7e12 };
  await new DeadLetterFiles(dir, 1).write(
    letterOf(message, [{ reason: 'closed-period', detail: '' }], false),
  );
  const reader = { layout, owns: () => true, paced: (_: number, read: () => unknown) => read() };
  const store = {
    read: (_: number, spans: { from: number }[]) =>
      spans.map(({ from }) =>
        from === MINUTE ? { minutes: [MINUTE], values: [9] } : { minutes: [], values: [] },
      ),
    readJournal: (spans: unknown[]) =>
      spans.map(() => ({ minutes: [], nanoseconds: [], values: [] })),
  };
  const retrier = new Retrier({
    layout,
    decoder: createDecoder(layout),
    overwrite: false,
    jobAttribute: 'job',
    shards: [{ reader, store }] as never,
    publisher: { name: 'topic', publish } as never,
    setAside: setAsideFiles(dir),
    onWithheld: () => undefined,
  });
  return retrier.run(
    new Sources({ DEAD_LETTER_DIR: dir, PUBSUB_DEAD_LETTER_TOPIC: undefined }, {}),
  );
}

describe('a letter that is sent in several groups', () => {
  it('is set aside if any group withheld a value', async () => {
    const publish = jest.fn().mockResolvedValue('id');
    expect(await retryWide(publish)).toMatchObject({
      letters: { settled: 1, setAside: 1, remaining: 0 },
      values: { sent: 249, alreadyStored: 0, withheld: 1 },
    });
    expect(publish).toHaveBeenCalledTimes(249);
    expect([await idsIn(dir), await idsIn(join(dir, 'set-aside'))]).toEqual([[], ['wide']]);
  });

  it('stays where it is if the last group cannot be sent', async () => {
    let published = 0;
    const publish = () =>
      ++published < 249 ? Promise.resolve('id') : Promise.reject(new Error('refused'));
    await expect(retryWide(publish)).rejects.toThrow('refused');
    expect([await idsIn(dir), await idsIn(join(dir, 'set-aside'))]).toEqual([['wide'], []]);
  });
});
