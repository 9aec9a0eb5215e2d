import { gzipSync } from 'node:zlib';
import type { DeadLetter } from '../model/letter';
import { lettersNaming, namesAnyOf } from './of-device';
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

describe('a dead letter names a device', () => {
  const names = (id: string, data: string | Buffer, attributes = {}) =>
    namesAnyOf([id])({ data: Buffer.from(data), attributes, detail: '' });

  test('in JSON, line protocol, an attribute or a zipped body', () => {
    expect(names('a"b (1)', '{"deviceId":"a\\"b (1)"')).toBe(true);
    expect(names('é1', '{"deviceId":"\\u00e91"}')).toBe(true);
    expect(names('a b', 'usage,device_id=a\\ b usage=x')).toBe(true);
    expect(names('m1', '', { id: 'm1' })).toBe(true);
    expect(names('m1', gzipSync('"m1"'), { 'content-encoding': 'gzip' })).toBe(true);
  });

  test('but not as a part of another id', () => {
    expect(names('meter-1', '{"deviceId":"meter-12"} sub-meter-1')).toBe(false);
  });
});
