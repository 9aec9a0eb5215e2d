import { setImmediate } from 'node:timers/promises';
import { Turns } from './turns';

test('runs a few at once, in order, through a failure, and never starts one that has left', async () => {
  const turns = new Turns(2);
  const started = new Map<string, (error?: Error) => void>();
  const leaving = new AbortController();
  const outcomes = Promise.allSettled(
    ['a', 'b', 'gone', 'c', 'd'].map((name) =>
      turns.run(
        name === 'gone' ? leaving.signal : new AbortController().signal,
        () =>
          new Promise((resolve, reject) =>
            started.set(name, (error) => (error ? reject(error) : resolve(name))),
          ),
      ),
    ),
  );
  expect([[...started.keys()], turns.waiting]).toEqual([['a', 'b'], 3]);
  leaving.abort('left');
  started.get('a')!(new Error('failed'));
  await setImmediate();
  expect([[...started.keys()], turns.waiting]).toEqual([['a', 'b', 'c'], 1]);
  started.get('b')!();
  await setImmediate();
  started.get('c')!();
  started.get('d')!();
  expect(await outcomes).toMatchObject([
    { reason: { message: 'failed' } },
    { value: 'b' },
    { reason: 'left' },
    { value: 'c' },
    { value: 'd' },
  ]);
  const signal = new AbortController().signal;
  void turns.run(signal, () => new Promise(() => undefined));
  expect(await turns.run(signal, () => Promise.resolve('free'))).toBe('free');
});
