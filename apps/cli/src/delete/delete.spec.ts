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
