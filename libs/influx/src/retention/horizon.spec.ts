import { StoreError } from '#storage';
import { Horizon } from './horizon';
import { shardStart } from './policy';
import { FakeClock } from '../../../../test/support/fake-clock';

function rig() {
  const clock = new FakeClock();
  const read = jest.fn<Promise<number | undefined>, []>();
  const horizon = new Horizon(clock, () => clock.wallMs(), read);
  const age = async () => Math.ceil(clock.wallMs() / 60_000) - (await horizon.minute());
  return { clock, read, horizon, age };
}

it('reads the policy only when asked, and at most once a minute', async () => {
  const { clock, read, age } = rig();
  read.mockResolvedValue(100);
  expect(await Promise.all([age(), age()])).toEqual([100, 100]);
  await clock.advance(59_000);
  expect(await age()).toBe(100);
  await clock.advance(3_600_000);
  expect(read).toHaveBeenCalledTimes(1);
});

it('does not hold up a caller for a refresh', async () => {
  const { clock, read, age } = rig();
  let answer!: (keepMinutes: number) => void;
  read.mockResolvedValueOnce(100);
  read.mockReturnValueOnce(new Promise((resolve) => (answer = resolve)));
  await age();
  await clock.advance(60_000);
  expect(await age()).toBe(100);
  answer(200);
  await clock.advance(1);
  expect(await age()).toBe(200);
});

it('soon asks again a server that never answered, and keeps an answer through an outage', async () => {
  const { clock, read, age } = rig();
  const away = new StoreError({ kind: 'unavailable', detail: 'away' });
  read.mockRejectedValueOnce(away).mockResolvedValueOnce(100).mockRejectedValue(away);
  expect(await age()).toBe(Infinity);
  for (const waitMs of [1000, 60_000, 1]) {
    await clock.advance(waitMs);
    expect(await age()).toBe(100);
  }
});

it('trusts a refusal for a minute', async () => {
  const { clock, read, horizon } = rig();
  read.mockResolvedValue(undefined);
  horizon.refused(500);
  horizon.refused(400);
  expect(await horizon.minute()).toBe(501);
  await clock.advance(60_000);
  expect(await horizon.minute()).toBe(-Infinity);
});

it('starts a week-long shard group on a Monday', () => {
  const minute = (time: string) => Date.parse(time) / 60_000;
  expect(shardStart(undefined, minute('2024-03-10T23:59Z'))).toBe(minute('2024-03-04T00:00Z'));
  expect(shardStart({ keepMinutes: 100, shardMinutes: 60 }, minute('2024-03-10T23:59Z'))).toBe(
    minute('2024-03-10T23:00Z'),
  );
});
