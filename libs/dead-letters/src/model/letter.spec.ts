import { letterOf, toRetry } from './letter';

test('a retry leaves its job, and keeps the attributes that a filter may need', () => {
  const attributes = { batch: 'june', 'sluice-job-total': '9', deviceId: 'm', region: 'north' };
  const message = { id: '1', data: Buffer.from('{}'), attributes, publishTimeMs: 1.7e12 };
  const letter = letterOf(message, [{ reason: 'bad-value', detail: 'usage is "x"' }], false);
  expect(toRetry(letter, {}, { overwrite: true, jobAttribute: 'batch' }).attributes).toEqual({
    deviceId: 'm',
    region: 'north',
    'sluice-format': 'json',
  });
});
