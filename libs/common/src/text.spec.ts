import { inWords } from './text';

test.each([
  [1, '1 second'],
  [119, '119 seconds'],
  [120, '2 minutes'],
  [7200, '2 hours'],
  [86_400, '24 hours'],
  [302_400, '3.5 days'],
])('writes %i s as %s', (seconds, words) => {
  expect(inWords(seconds * 1000)).toBe(words);
});
