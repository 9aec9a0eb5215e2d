import { setImmediate as turn } from 'node:timers/promises';
import type { Clock } from '#common';
import { Outbox } from './outbox';
import { Pacer } from './schedule';

/** Jumps to each timer as soon as it is set. */
function hastyClock() {
  const clock: Clock & { now: number } = {
    now: 0,
    monotonicMs: () => clock.now,
    wallMs: () => clock.now,
    after(delayMs, run) {
      clock.now += delayMs;
      queueMicrotask(run);
      return () => undefined;
    },
  };
  return clock;
}

describe('the pacer', () => {
  it('sends at the later of the recorded time and the rate', async () => {
    const clock = hastyClock();
    const pacer = new Pacer(clock, { rate: 2 });
    const sent = [];
    for (const dueMs of [0, 0, 0, 5000, 5000]) {
      await pacer.wait(dueMs);
      sent.push(clock.now);
    }
    expect(sent).toEqual([0, 500, 1000, 5000, 5500]);
  });

  it('does not make up for a stall with a burst', async () => {
    const clock = hastyClock();
    const pacer = new Pacer(clock, { rate: 100 });
    clock.now = 60_000;
    for (let i = 0; i < 106; i++) await pacer.wait(0);
    expect(clock.now).toBe(61_000);
  });
});

describe('the outbox', () => {
  const message = { data: Buffer.alloc(1024 * 1024), attributes: {} };

  it('holds the reader back until Pub/Sub confirms', async () => {
    const pending: (() => void)[] = [];
    const outbox = new Outbox(() => new Promise<void>((resolve) => pending.push(resolve)));
    const done = (async () => {
      for (let i = 0; i < 10; i++) await outbox.send(message);
      await outbox.flush();
    })();
    const inFlight = [];
    while (outbox.confirmed < 10) {
      inFlight.push(pending.length);
      for (const resolve of pending.splice(0)) resolve();
      await turn();
    }
    await done;
    expect(inFlight).toEqual([1, 4, 4, 1]);
  });

  it('reports a failure of the last message', async () => {
    let count = 0;
    const outbox = new Outbox(async () => {
      await turn();
      if (++count === 2) throw new Error('refused');
    });
    await outbox.send(message);
    await outbox.send(message);
    await expect(outbox.flush()).rejects.toThrow('refused');
    expect(outbox.confirmed).toBe(1);
  });
});
