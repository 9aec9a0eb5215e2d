import { gzipSync } from 'node:zlib';
import { patternOf, textOf } from './letters';
import { selectionOf } from './selection';

describe('the flags of a delete', () => {
  test.each([
    [{ device: [''] }, '--device is empty'],
    [{ from: '2026-07-01' }, '--from and --to go together'],
    [{ from: '2026-07-02', to: '2026-07-01' }, 'must be later'],
    [{ tag: ['site'] }, 'must be KEY=VALUE'],
    [{ tag: ['site=a', 'site=b'] }, 'gives site twice'],
  ])('%j is refused', (flags, problem) => {
    expect(() => selectionOf({ device: ['m'], ...flags }, undefined)).toThrow(problem);
  });

  test('a tag may be empty or hold an equals sign, and no span means all time', () => {
    expect(selectionOf({ device: ['m', 'm'], tag: ['a=', 'b=c=d'] }, undefined)).toEqual({
      deviceIds: ['m'],
      tags: { a: '', b: 'c=d' },
      from: -Infinity,
      to: Infinity,
    });
  });
});

describe('a dead letter names a device', () => {
  const names = (id: string, data: string | Buffer, attributes = {}) =>
    patternOf([id]).test(
      textOf({ data: Buffer.from(data), attributes, publishTimeMs: 0, detail: '' }),
    );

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
