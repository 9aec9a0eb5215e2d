import { ServerClock } from './server-clock';
import { FakeClock } from '../../../../test/support/fake-clock';

const dateOf = (ms: number) => new Date(ms).toUTCString();

it('goes by the host until a reply has a date', () => {
  const host = new FakeClock();
  const server = new ServerClock('url', host);
  server.observe(undefined, 1);
  server.observe('soon', 1);
  expect([server.nowMs(), server.skewMs]).toEqual([host.wallMs(), undefined]);
});

it('does not take a slow reply for a skew', async () => {
  const host = new FakeClock();
  const server = new ServerClock('url', host);
  const date = dateOf(host.wallMs());
  await host.advance(90_900);
  server.observe(date, 90_000);
  expect([server.skewMs, server.problem]).toEqual([0, undefined]);
});

it("keeps the server's time when the host's clock is set between replies", async () => {
  const host = new FakeClock();
  const server = new ServerClock('url', host);
  const startMs = host.wallMs();
  server.observe(dateOf(startMs), 1);
  await host.advance(5000);
  jest.spyOn(host, 'wallMs').mockReturnValue(0);
  expect(server.nowMs()).toBe(startMs + 5000);
});
