import { takesFrom } from './admin';

test.each([
  [{ topic: 'projects/meters/topics/usage' }, true],
  [{ topic: 'projects/123456/topics/usage' }, true],
  [{ topic: 'projects/other/topics/usage' }, false],
  [{ topic: 'projects/123456/topics/other' }, false],
  [{ topic: 'projects/meters/topics/usage', detached: true }, false],
  [{ topic: '_deleted-topic_' }, false],
  ['hidden', false],
] as const)('the subscription %j takes from usage in the project meters: %s', (found, expected) => {
  expect(takesFrom(found, 'projects/meters/topics/usage')).toBe(expected);
});
