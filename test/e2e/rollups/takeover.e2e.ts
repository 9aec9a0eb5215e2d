import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, until } from '../../support';
import { Feed } from '../../support/pubsub';
import { useRigs } from '../../support/suite';
import { runOldWorker } from './takeover-old-worker';

const page = readFileSync(join(ROOT, 'docs/guides/takeover.md'), 'utf8');
const blocks = (language: string) =>
  [...page.matchAll(RegExp(`\`\`\`${language}\n([^]*?)\n\`\`\``, 'g'))].map(([, text]) => text);

const METERS = ['m1', '0042'];
const HISTORY = Date.parse('2025-02-01T10:00Z') / 1000;
const TRIAL = Date.parse('2025-03-10T10:00Z') / 1000;
const DASHBOARD = `SELECT "wh" FROM "power_five" WHERE "site" = 'north' GROUP BY "meter"`;

const newRig = useRigs({ proxy: false });

it('takes over by the commands of the manual, mends every window, and can go back', async () => {
  // The page's files name the subscriptions, and the environment names this test's servers.
  const rig = await newRig({
    env: { PUBSUB_SUBSCRIPTION: undefined, ROLLUP_FLUSH_INTERVAL_MS: 20 },
  });
  for (const text of blocks('ini')) writeFileSync(join(rig.cwd, /^# (\S+)/.exec(text)![1]), text);
  await rig.pubsub.client.createTopic('usage');
  await rig.pubsub.client.createSubscription('usage', 'usage-worker');
  const feed = new Feed(rig.pubsub, 'usage', 'usage-worker');

  const commands = blocks('sh')
    .flatMap((text) => text.split('\n'))
    .filter((line) => /^(APP_ENV=\w+ )?sluice/.test(line));
  const next = (pattern: RegExp) => {
    const line = commands.shift()!;
    expect(line).toMatch(pattern);
    const [, APP_ENV, words] = /^(?:APP_ENV=(\w+) )?([^>]+)/.exec(line)!;
    return { env: { APP_ENV }, args: words.trim().split(' ').slice(1) };
  };
  const run = async ({ args, env }: ReturnType<typeof next>, exitCode = 0) => {
    const { code, stdout, stderr } = await rig.sluice(args, { env });
    if (code !== exitCode) throw new Error(`${args.join(' ')} gave ${code}:\n${stdout}${stderr}`);
    return stdout;
  };

  const truth = new Map<string, number>();
  const publish = (start: number, from: number, to: number) => {
    const readings = METERS.flatMap((deviceId) =>
      Array.from({ length: to - from }, (_, i) => {
        const [timestamp, wh] = [start + (from + i) * 60, from + i + deviceId.length];
        const window = `${deviceId} ${timestamp - (timestamp % 300)}`;
        truth.set(window, (truth.get(window) ?? 0) + wh);
        return { deviceId, timestamp, wh, tags: { site: 'north', firmware: `v${to}` } };
      }),
    );
    return feed.publishAll(readings);
  };
  const oldWorkerTakes = async (start: number, from: number, to: number) => {
    await publish(start, from, to);
    await runOldWorker(feed, rig.influx, rig.database);
  };
  const acked = (subscription: string) =>
    until(() => rig.standIn.subscription(subscription).backlog === 0);
  const wrongWindows = async () => {
    const rows = await rig.query(DASHBOARD);
    expect(rows).toHaveLength(truth.size);
    return rows.filter(({ meter, time, wh }) => truth.get(`${String(meter)} ${time}`) !== wh)
      .length;
  };

  await oldWorkerTakes(HISTORY, 0, 7);
  await oldWorkerTakes(HISTORY, 7, 15);
  expect(await wrongWindows()).toBe(2);
  const check = next(/^sluice check$/);
  const [misfit, findings] = await Promise.all([
    rig.sluice(check.args, { env: { USAGE_FIELDS: 'wh:sum' } }),
    run(check),
  ]);
  expect(findings).toContain(blocks('text')[0]);
  expect(misfit).toMatchObject({ code: 1, stdout: expect.stringContaining('wh:sum:int') });

  await run(next(/trial sluice setup/));
  const trial = await rig.startWorker(next(/trial sluice-worker$/).env);
  await oldWorkerTakes(TRIAL, 0, 8);
  await oldWorkerTakes(TRIAL, 8, 17);
  await acked('usage-trial');
  expect(await wrongWindows()).toBe(4);

  const [oldTotals, trialTotals, , , oldFindings] = await Promise.all([
    run(next(/^sluice export .* old.csv$/)),
    run(next(/trial sluice export .* trial.csv$/)),
    run(next(/trial sluice dead-letters list$/)),
    run(next(/trial sluice verify/)),
    run(next(/^sluice verify/), 1),
  ]);
  // The figures agree, and only the old worker's rollups contradict their minutes.
  const missing =
    '660 readings missing from 2025-03-10T00:00:00+01:00 to 2025-03-10T11:00:00+01:00; ' +
    '763 readings missing from 2025-03-10T11:17:00+01:00 to 2025-03-11T00:00:00+01:00';
  const csvWith = (warnings: string) =>
    `device,site,wh,samples,expected_samples,warnings\n"=""0042""",north,204,17,1440,${warnings}\nm1,north,170,17,1440,${warnings}\n`;
  expect(trialTotals).toBe(csvWith(`"${missing}"`));
  expect(oldTotals).toBe(
    csvWith(
      `"${missing}; the rollups and the minutes disagree from 2025-03-10T11:00:00+01:00 to 2025-03-10T11:20:00+01:00 (sluice verify)"`,
    ),
  );
  expect(oldFindings).toContain('wrong values: 2.');
  expect(oldFindings).toContain('no counts: 6.');

  // The switch falls inside a window, and messages wait while no worker runs.
  expect((await trial.stop()).code).toBe(0);
  await publish(TRIAL, 17, 22);
  await run(next(/^sluice setup$/));
  const worker = await rig.startWorker(next(/^sluice-worker$/).env);
  await acked('usage-worker');
  expect(await wrongWindows()).toBe(4);

  const repair = next(/^sluice verify .* --repair$/);
  await run(repair);
  expect(commands).toEqual([]);
  expect(await wrongWindows()).toBe(0);
  const names = { minutesMeasurement: 'power', rollupMeasurement: 'power_five' };
  expect(await rig.checkRollups({ ...names, fields: { wh: 'sum' } })).toEqual({
    windows: 16,
    differences: [],
  });
  expect(await rig.query('SHOW SERIES FROM "power", "power_five"')).toHaveLength(4);

  // InfluxDB would refuse the old worker's integers if a type had changed.
  expect((await worker.stop()).code).toBe(0);
  await oldWorkerTakes(TRIAL, 22, 30);
  expect(await wrongWindows()).toBe(2);
  await run(repair);
  expect(await wrongWindows()).toBe(0);
});
