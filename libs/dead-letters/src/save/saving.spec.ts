import { SaveThrottle } from './save-throttle';
import { ANSWER_LIFE_MS, watchOf } from './topic-watch';
import { FakeClock } from '../../../../test/support/fake-clock';

describe('the watch on the dead-letter topic', () => {
  it('shares one lookup between letters, and never one that began before they asked', async () => {
    const clock = new FakeClock();
    const lookUp = jest.fn().mockResolvedValue(true);
    const watch = watchOf('dead', lookUp, clock);
    expect(await watch.recent(ANSWER_LIFE_MS)).toEqual({ kept: true });

    lookUp.mockResolvedValue(false);
    const answers = Promise.all(Array.from({ length: 100 }, () => watch.next()));
    await clock.advance(499);
    expect(lookUp).toHaveBeenCalledTimes(1);
    await clock.advance(1);
    expect((await answers).filter(({ kept }) => kept)).toEqual([]);
    expect(lookUp).toHaveBeenCalledTimes(2);
  });

  it('takes a failed lookup for no proof, and asks again after ten seconds', async () => {
    const clock = new FakeClock();
    const lookUp = jest.fn().mockRejectedValueOnce(new Error('no reply')).mockResolvedValue(true);
    const watch = watchOf('dead', lookUp, clock);
    expect(await watch.recent(ANSWER_LIFE_MS)).toEqual({ kept: false, problem: 'no reply' });
    await clock.advance(9999);
    expect((await watch.recent(ANSWER_LIFE_MS)).kept).toBe(false);
    await clock.advance(1);
    expect((await watch.recent(ANSWER_LIFE_MS)).kept).toBe(true);
  });
});

describe('saves after one has failed', () => {
  async function failedOnce() {
    const clock = new FakeClock();
    const throttle = new SaveThrottle(clock);
    const save = jest.fn().mockRejectedValue(new Error('full'));
    const many = (bytes: number) =>
      Promise.allSettled(Array.from({ length: 1000 }, () => throttle.run(bytes, save)));
    await expect(throttle.run(100, save)).rejects.toThrow('full');
    return { clock, save, many };
  }

  it('are tried once a second, and all go ahead when that one works', async () => {
    const { clock, save, many } = await failedOnce();
    const refused = Array(1000).fill({ status: 'rejected', reason: new Error('full') });
    expect(await many(100)).toEqual(refused);
    expect(save).toHaveBeenCalledTimes(1);
    await clock.advance(1000);
    expect(await many(100)).toEqual(refused);
    expect(save).toHaveBeenCalledTimes(2);

    save.mockResolvedValue(undefined);
    await clock.advance(1000);
    expect((await many(100)).filter(({ status }) => status === 'rejected')).toEqual([]);
    expect(save).toHaveBeenCalledTimes(1002);
  });

  it('are tried at once for a smaller letter, which may fit', async () => {
    const { save, many } = await failedOnce();
    save.mockResolvedValue(undefined);
    expect((await many(99)).filter(({ status }) => status === 'rejected')).toEqual([]);
  });
});
