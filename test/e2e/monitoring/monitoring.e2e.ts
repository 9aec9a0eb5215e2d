import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { deployed, succeed, textOf } from '../deploy/deploy-rig';
import {
  findPromtool,
  type Program,
  type RedisServer,
  Rig,
  ROOT,
  startRedis,
  tempDir,
  type Worker,
} from '../../support';

const alerts: { alert: string; expr: string; annotations: { summary: string } }[] = parse(
  textOf(deployed('monitoring/alerts.yml')),
).groups.flatMap(({ rules }: { rules: unknown[] }) => rules);

const dashboard = JSON.parse(textOf(deployed('monitoring/dashboard.json')));
const targets: { expr: string; legendFormat: string }[] = dashboard.panels
  .flatMap(({ targets = [] }) => targets)
  .map(({ expr, legendFormat }: Record<string, string>) => ({
    expr: expr.replaceAll('$__rate_interval', '5m').replaceAll('$instance', '.*'),
    legendFormat,
  }));

const matchesOf = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map((m) => m[1]);
const labelsIn = (text: string) => [...text.matchAll(/(\w+)(=~|!=|=)"([^"]*)"/g)];

let rig: Rig;
let redis: RedisServer;
let worker: Worker;
let promtool: Program;
/** Scraped before the first message and after the last. */
let atStart: string;
let atEnd: string;

/** Each series of a scrape, as it is written there, with its value. */
const seriesOf = (scrape: string) =>
  new Map(
    [...scrape.matchAll(/^(\w\S*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]),
  );

beforeAll(async () => {
  [promtool, redis, rig] = await Promise.all([findPromtool(), startRedis(), Rig.start()]);
  worker = await rig.startWorker({
    REDIS_URL: redis.url,
    USAGE_FIELDS: 'usage:sum,energy:register',
    MAX_READING_AGE: '2d',
    ROLLUP_FLUSH_INTERVAL_MS: 50,
  });
  atStart = (await worker.get('/metrics')).body;

  const start = Math.floor(Date.now() / 300_000 - 24) * 300;
  const readings = [900, 0, 1, 2].map((energy, i) => ({
    timestamp: start + i * 60,
    usage: 1,
    energy,
  }));
  await rig.publish(
    { deviceId: 'old', readings },
    { deviceId: 'live', timestamp: Date.now(), usage: 1 },
    { deviceId: 'gap', timestamp: Date.now(), usage: null },
    { deviceId: 'ancient', timestamp: '2000-01-01T00:05:00Z', usage: 1 },
    { deviceId: 'bad', timestamp: Date.now(), usage: 'n/a' },
  );
  await rig.allAcked();
  await rig.publish({ deviceId: 'old', timestamp: start, usage: 6 });
  await rig.allAcked();
  atEnd = (await worker.get('/metrics')).body;
});
afterAll(() => Promise.all([rig.stop(), redis.stop()]));

describe('/metrics', () => {
  test('counts what happened to each message and point', () => {
    const series = seriesOf(atEnd);
    expect(Object.fromEntries(series)).toMatchObject({
      'sluice_messages_total{outcome="stored"}': 3,
      'sluice_messages_total{outcome="empty"}': 1,
      'sluice_messages_total{outcome="discarded"}': 1,
      'sluice_messages_total{outcome="dead-lettered"}': 1,
      'sluice_dead_letters_total{reason="bad-value"}': 1,
      'sluice_discarded_readings_total{reason="too-old"}': 1,
      sluice_gaps_total: 1,
      sluice_unset_clock_readings_total: 1,
      'sluice_points_in_total{lane="live"}': 1,
      'sluice_points_in_total{lane="backfill"}': 5,
      'sluice_points_stored_total{shard="default"}': 6,
      'sluice_overwritten_points_total{shard="default"}': 1,
      'sluice_register_events_total{shard="default",kind="reset"}': 1,
      'sluice_publish_to_stored_seconds_count{lane="live"}': 1,
      'sluice_publish_to_stored_seconds_count{lane="backfill"}': 2,
      'sluice_leak_rate_points_per_second{shard="default"}': 5000,
      sluice_held_messages: 0,
    });
    const writes = rig.proxy.requests.filter((request) => request.count('usage_journal') > 0);
    expect(series.get('sluice_write_duration_seconds_count{shard="default"}')).toBe(writes.length);
  });

  test('has a warning in the log for an unset clock, which names the device', async () => {
    expect(await worker.logged(/clock is probably unset/)).toMatchObject({ deviceId: 'ancient' });
  });

  test('has every series from the start, so that no message adds one', () => {
    expect([...seriesOf(atStart).keys()]).toEqual([...seriesOf(atEnd).keys()]);
    expect(seriesOf(atStart).get('sluice_dead_letters_total{reason="bad-value"}')).toBe(0);
  });

  test("follows Prometheus's format and naming rules, with every name under sluice_", () => {
    const { status, stderr } = spawnSync(promtool.path, ['check', 'metrics'], {
      input: atEnd,
      env: promtool.env,
      encoding: 'utf8',
    });
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect([...seriesOf(atEnd).keys()].filter((name) => !name.startsWith('sluice_'))).toEqual([]);
  });

  test('is all in the manual, with the same types, labels and meanings', () => {
    const documented = textOf(join(ROOT, 'docs/reference/monitoring.md'))
      .split('\n')
      .filter((line) => line.startsWith('| `sluice_'));
    const served = [...atEnd.matchAll(/^# HELP (\w+) (.*)\n# TYPE \w+ (\w+)\n(.*)/gm)].map(
      ([, name, help, type, sample]) => {
        const labels = labelsIn(sample)
          .map(([, label]) => label)
          .filter((label) => label !== 'le');
        return `| ${name} | ${type} | ${labels.join(', ')} | ${help} |`;
      },
    );
    expect(documented.map((line) => line.replaceAll('`', '')).sort()).toEqual(served.sort());
  });

  test('shows an outage, and what is held meanwhile', async () => {
    await rig.proxy.goDown();
    await rig.publish({ deviceId: 'live', timestamp: Date.now(), usage: 2 });
    await worker.until(
      async () => (await worker.metric('sluice_retries_total', { kind: 'unavailable' })) > 0,
    );
    expect(await worker.metric('sluice_dependency_up', { dependency: 'influxdb' })).toBe(0);
    expect(await worker.metric('sluice_dependency_up', { dependency: 'subscription' })).toBe(1);
    expect(await worker.metric('sluice_bucket_level_points', { lane: 'live' })).toBe(1);
    expect(await worker.metric('sluice_lag_seconds', { lane: 'live' })).toBeGreaterThan(0);
  });
});

describe('the alerts and the dashboard', () => {
  const check = (...args: string[]) => succeed(promtool.path, args, { env: promtool.env });

  test('each alert passes a test in promtool, and has a section in the runbook', async () => {
    await check('check', 'config', deployed('monitoring/prometheus.yml'));
    await check('test', 'rules', deployed('monitoring/alerts.test.yml'));
    const names = alerts.map(({ alert }) => alert);
    const tested = matchesOf(textOf(deployed('monitoring/alerts.test.yml')), /- alertname: (\w+)/g);
    expect([...new Set(tested)]).toEqual(names);
    expect(
      matchesOf(textOf(join(ROOT, 'docs/reference/runbook.md')), /^### (Sluice\w+)$/gm),
    ).toEqual(names);
  });

  test('they use only the metrics, labels and label values that a worker serves', () => {
    const served = [...seriesOf(atEnd).keys()];
    const samplesOf = (name: string) =>
      served.filter((series) => series.split('{')[0] === name).join();
    const uses = [
      ...alerts.map(({ expr, annotations }) => [expr, annotations.summary]),
      ...targets.map(({ expr, legendFormat }) => [expr, legendFormat]),
      [dashboard.templating.list[1].query, ''],
    ];
    const unknown: string[] = [];
    for (const [expr, caption] of uses as string[][]) {
      // Prometheus adds these two.
      const labels = new Set(['instance', 'job']);
      for (const [, name, matchers = ''] of expr.matchAll(/(sluice_\w+)(\{[^}]*\})?/g)) {
        const samples = samplesOf(name);
        if (!samples) unknown.push(name);
        for (const [, label] of labelsIn(samples)) labels.add(label);
        for (const [matcher, label, , value] of labelsIn(matchers)) {
          if (label !== 'instance' && !samples.includes(`${label}="${value}"`))
            unknown.push(matcher);
        }
      }
      const named = [
        ...matchesOf(expr, /\b(?:by|without|on|ignoring) \(([^)]*)\)/g).flatMap((list) =>
          list.split(', '),
        ),
        ...matchesOf(caption, /\{\{(?: \$labels\.)?(\w+) ?\}\}/g),
      ];
      unknown.push(
        ...named.filter((label) => !labels.has(label)).map((label) => `${label} in ${expr}`),
      );
    }
    expect(unknown).toEqual([]);
  });

  test("each query of the dashboard finds data in a worker's series", async () => {
    const file = join(tempDir('dashboard'), 'test.json');
    const suite = {
      interval: '1m',
      input_series: [...seriesOf(atEnd).keys()].map((series) => ({ series, values: '1+1x10' })),
      promql_expr_test: targets.map(({ expr }) => ({
        expr: `group(${expr})`,
        eval_time: '10m',
        exp_samples: [{ labels: '{}', value: 1 }],
      })),
    };
    writeFileSync(file, JSON.stringify({ tests: [suite] }));
    expect(targets.length).toBeGreaterThan(0);
    expect(await check('test', 'rules', file)).toMatch(/SUCCESS/);
  });
});
