import { gzipSync } from 'node:zlib';
import type { DeadLetter } from '../model/letter';
import { lettersNaming } from './of-device';
import type { DeadLetterSource } from '../model/source';

it('finds the letters that name a device as a whole word, each once and the newest first', async () => {
  const gzip = { 'content-encoding': 'gzip' };
  const letters = [
    { data: Buffer.from('{"deviceId":"m(1)"}') },
    { data: Buffer.from('{"deviceId":"m(1)0"}') },
    { data: gzipSync('usage,device_id=m(1) usage=x'), attributes: gzip },
    { data: Buffer.from('not gzip'), attributes: gzip },
    { data: Buffer.from('{}'), attributes: { deviceId: 'm(1)' } },
  ].map((letter, at) => ({
    messageId: String(at),
    publishTimeMs: at * 1000,
    reasons: ['bad-value'],
    detail: '',
    partlyStored: false,
    attributes: {},
    ...letter,
  })) as DeadLetter[];
  const source = { read: (visit) => Promise.resolve(visit(letters)) } as DeadLetterSource;
  const found = await lettersNaming([source, source], 'm(1)');
  expect(found.map(({ messageId }) => messageId)).toEqual(['4', '2', '0']);
});
