// The InfluxDB part of `sluice check`.
import { formatDuration } from '#config';
import { hasComputedTiers } from '#readings';
import { isMissing, targetsOf } from './admin/access';
import { unstoredFields } from './admin/comparison';
import { countDevices } from './read/devices';
import type { InfluxStore } from './influx-store';
import { identifier } from './http/influxql';
import { type InfluxNode, measurementOf } from './http/node';
import { learnKeepMinutes, listPolicies, readPolicy } from './retention/policy';
import { recordsOf } from './http/results';

/** Takes what is found about one server. */
interface CheckReport {
  add(status: 'ok' | 'warning' | 'unknown' | 'failed', ...details: readonly string[]): void;
  /** Runs `check`, and reports that `question` stays open if it throws. */
  ask(question: string, check: () => Promise<void>): Promise<void>;
}

/** Gives a sentence for each problem that it finds on a server. */
type Find = (node: InfluxNode) => Promise<string[]>;

/** The default of `max-values-per-tag` on 1.x. */
const DEVICE_CAP = 100_000;
const NEAR_CAP = 0.8;

/** Rejects when the server cannot be used at all. `checkPlacement` gives a problem, if any. */
export async function checkServer(
  store: InfluxStore,
  report: CheckReport,
  checkPlacement: () => Promise<string | undefined>,
): Promise<void> {
  const computes = hasComputedTiers(store.layout);
  const { version, flavour, rollupsUnsafe } = await store.identify();
  report.add('ok', `Connected to ${store.client.url}, version ${version}`);
  if (computes && rollupsUnsafe) report.add('failed', rollupsUnsafe);
  const { problem: skew } = store.client.serverClock;
  if (skew) report.add('warning', skew);

  // A missing mapping comes first, since it makes an InfluxDB bucket that exists look missing.
  const unmapped = flavour === '2.x' || flavour === 'cloud' ? await checkMappings(store) : [];
  report.add('failed', ...unmapped);
  if (unmapped.length > 0) return;
  await store.checkAccess();
  const names = targetsOf(store).map(({ name }) => name);
  report.add('ok', `May ${computes ? 'write and read' : 'write'} ${names.join(' and ')}`);

  await report.ask('whether the settings fit', () => checkFit(store, report));
  await report.ask('where devices are placed', async () => {
    const problem = await checkPlacement();
    report.add(problem ? 'failed' : 'ok', problem ?? 'The shard list fits what it holds');
  });

  /** Reports what `find` gives as warnings, or else `fine`. */
  const warnOf = (question: string, find: Find, ...fine: string[]): Promise<void> =>
    report.ask(question, async () => {
      const problems = await find(store);
      if (problems.length === 0) report.add('ok', ...fine);
      else report.add('warning', ...problems);
    });
  if (computes && !rollupsUnsafe) await warnOf('how long minutes are kept', checkRetentionIsKnown);
  if (names.length > 1) {
    await warnOf('how long rollups are kept', checkRetention, 'Rollups last as long as minutes');
  }
  if (flavour !== '1.x' && flavour !== 'unknown') return;
  await warnOf('which times may be written', checkWriteWindows);
  if (store.layout.resolutions.length > 1) {
    const question = 'whether a continuous query writes rollups';
    await warnOf(question, checkContinuousQueries, 'No continuous query writes rollups');
  }
  await report.ask('the number of devices', async () => {
    const devices = await countDevices(measurementOf(store, 0));
    const problem = `${devices} devices are stored, and by default InfluxDB 1.x refuses new ones past ${DEVICE_CAP}. Set max-values-per-tag = 0 in its configuration, or add a shard`;
    if (devices < DEVICE_CAP * NEAR_CAP) report.add('ok', `Devices stored: ${devices}`);
    else report.add('warning', problem);
  });
}

async function checkFit(store: InfluxStore, report: CheckReport): Promise<void> {
  const { problems, skipped } = await store.compareWithStored();
  if (skipped !== undefined) {
    report.add('unknown', `Cannot tell whether the settings fit: ${skipped}`);
    return;
  }
  report.add('failed', ...problems);
  const unstored = await unstoredFields(store);
  report.add('warning', ...unstored.map(({ detail }) => detail));
  if (problems.length + unstored.length > 0) return;
  report.add(
    'ok',
    'The device tag and the names and types of the fields fit what is stored. `sluice verify` compares the functions and TIME_ZONE',
  );
}

const NAME = String.raw`"(?:[^"\\]|\\.)*"|[^\s."]*`;
const INTO = RegExp(
  String.raw` INTO (?:(${NAME})\.(?=(?:${NAME})\.))?(?:(${NAME})\.)?(${NAME}) FROM (.*)`,
);

const unquote = (name = ''): string => name.replace(/^"|"$/g, '').replace(/\\(.)/g, '$1');

/** The continuous queries that write into a rollup measurement. Only 1.x has any. */
export async function checkContinuousQueries(node: InfluxNode): Promise<string[]> {
  const rollups = node.layout.resolutions.slice(1).map(({ measurement }) => measurement);
  const target = node.targetOf(1);
  const [databases] = await node.client.query(target, ['SHOW CONTINUOUS QUERIES']);
  const policies = await listPolicies(node.client, target);
  const defaultRp = String(policies.find((row) => row.default)?.name);
  return databases.flatMap((database) =>
    recordsOf([database]).flatMap(({ name, query }) => {
      const [, db, rp, into, source = ''] = INTO.exec(String(query)) ?? [];
      if ((unquote(db) || database.name) !== target.db) return [];
      if ((unquote(rp) || defaultRp) !== (target.rp ?? defaultRp)) return [];
      // :MEASUREMENT stands for the name of each measurement that is read.
      const hit = rollups.find((rollup) =>
        into === ':MEASUREMENT' ? source.includes(rollup) : unquote(into) === rollup,
      );
      if (hit === undefined) return [];
      return `The continuous query ${String(name)} writes into ${hit}, and will overwrite exact rollups. Remove it with: DROP CONTINUOUS QUERY ${identifier(String(name))} ON ${identifier(database.name ?? '')}`;
    }),
  );
}

const duration = (minutes: number): string =>
  minutes === Infinity ? 'ever' : formatDuration(minutes);

/** A worker that cannot read the minutes' retention does not know which windows have begun to expire. */
async function checkRetentionIsKnown(node: InfluxNode): Promise<string[]> {
  const target = node.targetOf(0);
  if ((await learnKeepMinutes(node, target)) !== undefined) return [];
  return [
    `The account cannot read the retention of ${target.name}. Unless that keeps points for ever, a late reading can make the rollup of a window that has begun to expire too low. On 2.x, use INFLUXDB_TOKEN with read and write rights on it, and not a password`,
  ];
}

/** Whether rollups that have an InfluxDB bucket of their own expire before their minutes do. */
export async function checkRetention(node: InfluxNode): Promise<string[]> {
  const targets = targetsOf(node);
  const [minutes, rollups] = await Promise.all(
    targets.map(async (target) => {
      const kept = await learnKeepMinutes(node, target);
      if (kept !== undefined) return kept;
      const detail = `does not tell the retention of ${target.name}`;
      throw node.client.error({ kind: 'misconfigured', detail });
    }),
  );
  if (rollups >= minutes) return [];
  return [
    `${targets[1].name} keeps rollups for ${duration(rollups)}, but ${targets[0].name} keeps minutes for ${duration(minutes)}, so a late reading can be stored and its rollup refused. Lengthen the retention of ${targets[1].name}, or change INFLUXDB_ROLLUP_BUCKET`,
  ];
}

/** The FUTURE LIMIT and PAST LIMIT of 1.12, each of which dead-letters readings. */
export async function checkWriteWindows(node: InfluxNode): Promise<string[]> {
  const problems: string[] = [];
  for (const target of targetsOf(node)) {
    const { pastLimitMinutes: past, futureLimitMinutes: future } =
      (await readPolicy(node.client, target)) ?? {};
    if (past) {
      problems.push(
        `${target.name} has a PAST LIMIT of ${duration(past)}, so it refuses older readings, and the rollup of any window that began before then. Widen the limit unless that is meant`,
      );
    }
    if (future) {
      problems.push(
        `${target.name} has a FUTURE LIMIT of ${duration(future)}, so it refuses the readings of a device whose clock is further ahead. Widen the limit unless that is meant`,
      );
    }
  }
  return problems;
}

/** The InfluxDB buckets that `/write` and `/query` cannot find on 2.x. */
export async function checkMappings(node: InfluxNode): Promise<string[]> {
  const problems: string[] = [];
  for (const target of targetsOf(node)) {
    if (!(await isMissing(node.client, target))) continue;
    problems.push(
      `${target.setting} (${target.name}) is no bucket or DBRP mapping that the token may use. Create it with \`sluice setup\`, or map a bucket with: influx v1 dbrp create --db ${target.db} --rp ${target.rp ?? 'autogen --default'} --bucket-id BUCKET_ID`,
    );
  }
  return problems;
}
