import { PassThrough } from 'node:stream';
import { confirm, lineOf } from './terminal';

describe('the terminal', () => {
  it.each([
    ['y\n', true],
    [' YES \n', true],
    ['\n', false],
    ['no\n', false],
    ['', false],
  ])('takes the answer %j as %s', async (typed, agreed) => {
    expect(await confirm('Publish?', new PassThrough().end(typed), new PassThrough())).toBe(agreed);
  });

  it.each([
    ['{\r\n  "a": 1.0\r\n}\n', {}, '{"a": 1.0}'],
    ['{"a":"\u009b"}', { k: 'v' }, '{"attributes":{"k":"v"},"body":{"a":"\\u009b"}}'],
    ['not json', {}, 'not json'],
    ['\x1b[2J', {}, '{"attributes":{},"data":"G1sySg=="}'],
  ])('shows the body %j on one harmless line', (body, attributes, line) => {
    expect(lineOf({ data: Buffer.from(body), attributes })).toBe(line);
  });
});
