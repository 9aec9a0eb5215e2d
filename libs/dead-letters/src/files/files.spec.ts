import {
  appendFileSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { FileSource } from './file-source';
import { DeadLetterFiles } from './file-writer';
import { type DeadLetter, fromMessage, toLine, toMessage } from '../model/letter';

const PINNED: DeadLetter = {
  messageId: '17',
  data: Buffer.from([0, 255, 10, 123]),
  attributes: { deviceId: '계량기-1' },
  publishTimeMs: Date.parse('2026-07-01T00:00:05.250Z'),
  reasons: ['bad-value', 'bad-tag'],
  detail: 'usage is "x"\ntag "site" is an array',
  partlyStored: true,
};
const letter = (id: number | string) => ({ ...PINNED, messageId: String(id) });

let root: string;
let dir: string;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'sluice-letters-'));
  dir = join(root, 'state', 'dead-letters');
});
afterEach(() => {
  jest.restoreAllMocks();
  rmSync(root, { recursive: true });
});

async function read(directory = dir) {
  const letters: DeadLetter[] = [];
  await new FileSource(directory).read((batch) => letters.push(...batch));
  return letters;
}
const ids = async () => (await read()).map(({ messageId }) => messageId);
const onlyFile = () => join(dir, readdirSync(dir)[0]);
const takeAll = (letters: readonly DeadLetter[]) => Promise.resolve(letters);

async function spyOnSync() {
  const handle = await open(root);
  await handle.close();
  return jest.spyOn(Object.getPrototypeOf(handle) as typeof handle, 'datasync');
}

describe('stored format version 1', () => {
  const fixture = join(__dirname, 'version-1');

  it('is read from and written to files as it always was', async () => {
    expect(await read(fixture)).toEqual([PINNED]);
    await new DeadLetterFiles(dir, 1).write(PINNED);
    expect(readFileSync(onlyFile(), 'utf8')).toBe(
      readFileSync(join(fixture, 'letters.ndjson'), 'utf8'),
    );
  });

  it('is read from and written to a topic as it always was', () => {
    const attributes = {
      deviceId: '계량기-1',
      'sluice-reason': 'bad-value',
      'sluice-reasons': 'bad-value,bad-tag',
      'sluice-detail': PINNED.detail,
      'sluice-partly-stored': 'true',
      'sluice-message-id': '17',
      'sluice-publish-time': '2026-07-01T00:00:05.250Z',
    };
    expect(toMessage(PINNED)).toEqual({ data: PINNED.data, attributes });
    expect(fromMessage({ id: '99', data: PINNED.data, attributes, publishTimeMs: 0 })).toEqual(
      PINNED,
    );
  });
});

describe('dead-letter files', () => {
  it('makes no directory until a letter comes', async () => {
    new DeadLetterFiles(dir, 1);
    expect(await read()).toEqual([]);
    expect(existsSync(dir)).toBe(false);
  });

  it('shares syncs between letters that come together', async () => {
    const sync = await spyOnSync();
    const files = new DeadLetterFiles(dir, 1);
    await Promise.all(Array.from({ length: 500 }, (_, id) => files.write(letter(id))));
    expect(await read()).toHaveLength(500);
    expect(sync).toHaveBeenCalledTimes(2);
  });

  it('rejects a letter whose sync fails, leaves no file for it, and then works again', async () => {
    (await spyOnSync()).mockRejectedValueOnce(new Error('ENOSPC'));
    const files = new DeadLetterFiles(dir, 1);
    await expect(files.write(letter(1))).rejects.toThrow(/ENOSPC.*DEAD_LETTER_DIR/);
    expect(readdirSync(dir)).toEqual([]);
    await files.write(letter(2));
    expect(await ids()).toEqual(['2']);
  });

  it('writes a letter again if its file is taken away during the sync', async () => {
    const files = new DeadLetterFiles(dir, 1);
    await files.write(letter(1));
    (await spyOnSync()).mockImplementationOnce(() => rm(dir, { recursive: true }));
    await files.write(letter(2));
    expect(await ids()).toEqual(['2']);
  });

  it("refuses at the cap, counting other workers' files, until files are removed", async () => {
    const twoLetters = (2.5 * Buffer.byteLength(toLine(letter(1)))) / 2 ** 20;
    const [a, b] = [1, 2].map(() => new DeadLetterFiles(dir, twoLetters));
    await a.write(letter(1));
    await b.write(letter(2));
    await expect(a.write(letter(3))).rejects.toThrow(/DEAD_LETTER_MAX_MB.*dead-letters retry/);
    rmSync(dir, { recursive: true });
    await a.write(letter(3));
    expect(await ids()).toEqual(['3']);
  });

  it('loses nothing when three workers write while letters are taken away', async () => {
    const taken = new Set<string>();
    const state = { writing: true };
    const workers = Promise.all(
      ['a', 'b', 'c'].map(async (name) => {
        const files = new DeadLetterFiles(dir, 10);
        for (let id = 0; id < 60; id++) await files.write(letter(`${name}${id}`));
      }),
    ).finally(() => (state.writing = false));
    while (state.writing) {
      await new FileSource(dir).removeSettled((letters) => {
        const even = letters.filter(({ messageId }) => Number(messageId.slice(1)) % 2 === 0);
        for (const { messageId } of even) taken.add(messageId);
        return Promise.resolve(even);
      });
    }
    await workers;
    expect(taken.size).toBeGreaterThan(0);
    expect(new Set([...taken, ...(await ids())]).size).toBe(180);
  });

  it('keeps every letter of a file when settling it fails', async () => {
    await new DeadLetterFiles(dir, 1).write(letter(1));
    await expect(
      new FileSource(dir).removeSettled(() => Promise.reject(new Error('cut'))),
    ).rejects.toThrow('cut');
    expect(await ids()).toEqual(['1']);
    await new FileSource(dir).removeSettled(takeAll);
    expect(readdirSync(dir)).toEqual([]);
  });

  it.each(['{"ver', '{"version":1,"reason":"bad-v', '\0\0\0\0'])(
    'ignores the torn last line %j',
    async (torn) => {
      await new DeadLetterFiles(dir, 1).write(letter(1));
      appendFileSync(onlyFile(), torn);
      expect(await ids()).toEqual(['1']);
      const source = new FileSource(dir);
      await source.removeSettled(takeAll);
      expect([source.warnings, readdirSync(dir)]).toEqual([[], []]);
    },
  );

  it('warns of lines that it cannot read, and keeps them byte for byte', async () => {
    await new DeadLetterFiles(dir, 1).write(letter(1));
    const foreign = Buffer.from('{"version":2,"data":""}\ncaf\xe9\n', 'latin1');
    appendFileSync(onlyFile(), foreign);
    const source = new FileSource(dir);
    await source.removeSettled(takeAll);
    expect(source.warnings).toEqual([expect.stringContaining('2 of its lines')]);
    expect(readFileSync(onlyFile())).toEqual(foreign);
  });

  it('reads a file saved with a byte order mark, CRLF and no final newline', async () => {
    writeFileSync(
      join(root, 'edited.ndjson'),
      `\ufeff${toLine(letter(1))}\r\n\r\n${toLine(letter(2))}`,
    );
    expect(await read(root)).toEqual([letter(1), letter(2)]);
  });
});
