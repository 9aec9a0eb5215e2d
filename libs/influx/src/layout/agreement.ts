// How workers and commands hold their settings against a node's layout record.
import type { InfluxSettings, LayoutSettings } from '#config';
import { hasComputedTiers } from '#readings';
import { StoreError } from '#storage';
import type { InfluxStore } from '../influx-store';
import { examineStored } from './adoption';
import {
  describeChange,
  isMigrating,
  type LayoutChange,
  layoutChanges,
  type RecordedLayout,
  type RecordedSettings,
  recordedSettingsOf,
  revised,
  sharesMeasurements,
} from './changes';
import { type LayoutRecord, LayoutRecords } from './record';

type Settings = LayoutSettings & Pick<InfluxSettings, 'WRITER_GROUP'>;

const REMEDY = 'Put the earlier settings back, or stop every worker and run `sluice migrate`';
const BUILD_HISTORY = 'Build their history with `sluice migrate` or `sluice verify --repair`';

export interface Agreement {
  /** Why a worker must not run with these settings. */
  readonly problems: string[];
  /** What was recorded, where an operator should know of it. */
  readonly notices: string[];
}

/** Why a worker cannot go by a record, when it may only make changes that need what is `allowed`. */
export function layoutProblems(
  { client }: InfluxStore,
  recorded: RecordedLayout,
  wanted: RecordedSettings,
  allowed: readonly LayoutChange['needs'][],
): string[] {
  if (isMigrating(recorded)) {
    return [
      `InfluxDB at ${client.url} is in the middle of a migration. Let \`sluice migrate\` finish, or run it again`,
    ];
  }
  return layoutChanges(recorded, wanted)
    .filter(({ needs }) => !allowed.includes(needs))
    .map(
      ({ setting, from, to }) =>
        `InfluxDB at ${client.url} holds data stored with ${setting} ${from}, but the settings give ${to}. ${REMEDY}`,
    );
}

const startProblems = (
  store: InfluxStore,
  { layout }: LayoutRecord,
  wanted: RecordedSettings,
): string[] => layoutProblems(store, layout, wanted, ['nothing', 'restart']);

/**
 * The record that a group goes by. A new group writes among the others' points, so it takes the
 * record of one that it agrees with. Groups may differ, so one that it cannot follow binds it only
 * while that one is being migrated.
 */
async function recordFor(
  records: LayoutRecords,
  group: string,
  wanted: RecordedSettings,
): Promise<{ record?: LayoutRecord; others: LayoutRecord[] }> {
  const own = await records.read(group);
  if (own || !hasComputedTiers(records.store.layout)) return { record: own, others: [] };
  const others = (await records.readAll()).filter(({ layout }) =>
    sharesMeasurements(layout, wanted),
  );
  const record =
    others.find((other) => other.group === group) ??
    others.find(({ layout }) => isMigrating(layout)) ??
    others.find((other) => startProblems(records.store, other, wanted).length === 0);
  return { record, others };
}

/** What a worker that starts now would find, and the layout that it would record, if any. */
async function propose(
  records: LayoutRecords,
  settings: Settings,
): Promise<Agreement & { next?: RecordedLayout; own?: LayoutRecord }> {
  const { store } = records;
  const wanted = recordedSettingsOf(settings);
  const { record, others } = await recordFor(records, settings.WRITER_GROUP, wanted);
  if (record) {
    const problems = startProblems(store, record, wanted);
    const changes = layoutChanges(record.layout, wanted);
    const own = record.group === settings.WRITER_GROUP ? record : undefined;
    if (problems.length > 0 || (own && changes.length === 0)) return { problems, notices: [] };
    const grows = wanted.tiers.length > record.layout.tiers.length;
    const notices = changes.map(describeChange);
    if (grows) notices.push(`The new rollups begin with the next reading. ${BUILD_HISTORY}`);
    const next = revised([record.layout], wanted, grows ? 'partial' : record.layout.state);
    return { problems, notices, next, own };
  }
  // Minutes alone mean the same under any settings, so they need no record.
  if (!hasComputedTiers(store.layout)) return { problems: [], notices: [] };
  const { contradictions, unbuilt } = await examineStored(store);
  const problems = contradictions.map(
    (why) => `In InfluxDB at ${store.client.url}, ${why}. ${REMEDY}`,
  );
  // The points may be those of another group, with its own settings.
  if (problems.length > 0 && others.length === 0) return { problems, notices: [] };
  const notices = others.map(
    ({ group, layout }) =>
      `WRITER_GROUP ${group} writes the same measurements with other settings (${layoutChanges(layout, wanted).map(describeChange).join('; ')}). That is right only if the two groups have never had a device in common`,
  );
  if (unbuilt.length > 0) {
    notices.push(`The stored readings have no rollups in ${unbuilt.join(', ')}. ${BUILD_HISTORY}`);
  }
  return {
    problems: [],
    notices,
    next: revised([], wanted, unbuilt.length > 0 ? 'partial' : 'complete'),
  };
}

/** A worker calls this before its first write. It records the settings, unless there are problems. */
export async function claimLayout(store: InfluxStore, settings: Settings): Promise<Agreement> {
  const records = new LayoutRecords(store);
  const { problems, notices, next, own } = await propose(records, settings);
  if (!next) return { problems, notices };
  await records.write(settings.WRITER_GROUP, next, own);
  // A worker with other settings, or a migration, may have written this revision first.
  const winner = await records.read(settings.WRITER_GROUP);
  return { problems: layoutProblems(store, winner?.layout ?? next, next, ['nothing']), notices };
}

/** An account that may not read the record works without it. */
const isUnreadable = (error: unknown): boolean =>
  error instanceof StoreError && error.failure.kind === 'misconfigured';

/** Says why a worker would refuse these settings. It writes nothing. */
export async function layoutWarnings(store: InfluxStore, settings: Settings): Promise<string[]> {
  try {
    return (await propose(new LayoutRecords(store), settings)).problems;
  } catch (error) {
    if (isUnreadable(error)) return [];
    throw error;
  }
}

/** Whether a repair, a migration or a new tier has left some rollups unbuilt under these settings. */
export async function isPartlyBuilt(store: InfluxStore, settings: Settings): Promise<boolean> {
  const wanted = recordedSettingsOf(settings);
  try {
    const { record } = await recordFor(new LayoutRecords(store), settings.WRITER_GROUP, wanted);
    return record?.layout.state === 'partial';
  } catch (error) {
    if (isUnreadable(error)) return false;
    throw error;
  }
}

/**
 * Records the settings of a repair that an operator has confirmed, so that workers start with them.
 * Gives what the operator should be told.
 */
export async function recordRepair(store: InfluxStore, settings: Settings): Promise<string[]> {
  const records = new LayoutRecords(store);
  const said = new Set<string>();
  const given = recordedSettingsOf(settings);
  for (const record of await records.readAll()) {
    const { group, layout } = record;
    if (isMigrating(layout) || !sharesMeasurements(layout, given)) continue;
    // A repair does not drop a journal, so it cannot vouch for a change of that.
    const wanted = { ...given, journal: layout.journal };
    const changes = layoutChanges(layout, wanted).filter(({ needs }) => needs === 'migration');
    if (changes.length === 0) continue;
    await records.write(group, revised([layout], wanted, 'partial'), record);
    said.add(
      `Recorded that ${changes.map(describeChange).join(', and ')}. Rollups outside the repaired range are as they were; \`sluice migrate\` rebuilds them all`,
    );
  }
  return [...said];
}
