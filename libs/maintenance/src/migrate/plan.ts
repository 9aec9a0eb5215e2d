import { SluiceError } from '#common';
import { layoutOf } from '#config';
import {
  describeChange,
  firstLayout,
  isMigrating,
  keepsJournal,
  type LayoutChange,
  layoutChanges,
  meaningFromOf,
  type RecordedLayout,
  type RecordedSettings,
  registersAmong,
  revised,
} from '#control';
import { hasComputedTiers } from '#readings';
import type { Buckets } from '#storage';
import { type MaintenanceSettings, type Shard, withFormerFields } from '../shard';

export interface MigrationPlan {
  readonly changes: readonly LayoutChange[];
  /** Why the rollups are gone through even where no change asks for it. */
  readonly because: 'no-record' | 'unfinished' | 'partial' | 'earlier-meaning' | undefined;
  readonly rebuilds: boolean;
  /** Rollups get other values, so they can be built only from minutes. */
  readonly changesMeaning: boolean;
  /** Registers' steps move from the minute of their reading to the one before. */
  readonly rebooks: boolean;
  /** The fields that have become registers, by name. Their stored rollups hold no steps. */
  readonly newRegisters: readonly string[];
  readonly dropsJournal: boolean;
  /** Where the data lies now, if it is to be copied to the InfluxDB buckets of the settings. */
  readonly movesFrom: Buckets | undefined;
  /** Measurements that leave the settings. They are neither read nor deleted. */
  readonly abandoned: readonly string[];
  /** What the data was stored with. */
  readonly layouts: readonly RecordedLayout[];
  /** The settings to rebuild with. */
  readonly settings: MaintenanceSettings;
}

/** Stored points do not say which group wrote them, so every group must need the same migration. */
function checkGroupsAgree({ meaning, settings }: Shard, wanted: RecordedSettings): void {
  const groups = meaning.layouts.map(({ group, layout }) => ({
    group,
    needs: layoutChanges(layout, wanted)
      .filter(({ needs }) => needs === 'migration')
      .map(describeChange),
  }));
  const first =
    groups.find(({ group }) => group === settings.WRITER_GROUP) ??
    groups.find(({ needs }) => needs.length > 0);
  for (const { group, needs } of groups) {
    const more = needs.find((change) => !first?.needs.includes(change));
    if (!first || more === undefined) continue;
    throw new SluiceError(
      'bad-settings',
      `WRITER_GROUP ${group} writes the same measurements as ${first.group}, with other settings: for it, ${more}. A migration rebuilds the devices of both. If that is meant, run it with WRITER_GROUP=${group}; if not, give each group its own MEASUREMENT_PREFIX`,
    );
  }
}

/** The layouts that a shard's data goes by: this group's, or else the others', or else a guess. */
async function layoutsOf(shard: Shard): Promise<RecordedLayout[]> {
  const { meaning, settings, control, reader } = shard;
  const own = meaning.layouts.filter(({ group }) => group === settings.WRITER_GROUP);
  if (meaning.layouts.length > 0)
    return (own.length > 0 ? own : meaning.layouts).map(({ layout }) => layout);
  return [await reader.paced(0, () => firstLayout(control))];
}

/** Undefined if there is nothing to do. */
export async function planMigration(shards: readonly Shard[]): Promise<MigrationPlan | undefined> {
  const [{ settings, control }] = shards;
  const wanted = await control.wanted();
  const layouts = (await Promise.all(shards.map(layoutsOf))).flat();
  const found = layouts.flatMap((layout) => layoutChanges(layout, wanted));
  const changes = [...new Map(found.map((change) => [describeChange(change), change])).values()];
  const changeOf = (name: string): LayoutChange | undefined =>
    changes.find(({ setting, needs }) => setting === name && needs === 'migration');

  const isUnrecorded = shards.some(({ meaning }) => meaning.layouts.length === 0);
  let because: MigrationPlan['because'];
  if (layouts.some(isMigrating)) because = 'unfinished';
  else if (layouts.some(({ state }) => state === 'partial')) because = 'partial';
  else if (isUnrecorded && hasComputedTiers(layoutOf(settings))) because = 'no-record';
  else if (changes.length === 0 && layouts.some((layout) => meaningFromOf(layout) > -Infinity))
    because = 'earlier-meaning';
  if (changes.length === 0 && !because) return undefined;
  for (const shard of shards) checkGroupsAgree(shard, wanted);

  const journalChange = changeOf('JOURNAL');
  const dropsJournal = journalChange !== undefined && !keepsJournal(journalChange);
  const changesMeaning =
    because === 'earlier-meaning' ||
    layouts.some(({ state }) => state === 'mixed') ||
    (changeOf('USAGE_FIELDS') ?? changeOf('TIMESTAMP_MARKS')) !== undefined ||
    (journalChange !== undefined && !dropsJournal);
  // With slots of a second, a minute is its field's function over them, so it may change too.
  const { journal: oldJournal } = layouts[0];
  const foldsSeconds = changesMeaning && (oldJournal === '1s' || oldJournal === 'auto');
  const formerRegisters = layouts.flatMap((layout) =>
    registersAmong([...layout.fields, ...layout.formerFields]),
  );
  const everyLayout = shards.flatMap(({ meaning }) => meaning.layouts.map(({ layout }) => layout));
  const moves = (changeOf('INFLUXDB_BUCKET') ?? changeOf('INFLUXDB_ROLLUP_BUCKET')) !== undefined;
  return {
    changes,
    because,
    rebuilds:
      because !== undefined ||
      changesMeaning ||
      changes.some(({ setting, needs }) => needs !== 'nothing' && setting !== 'JOURNAL'),
    changesMeaning,
    rebooks: changesMeaning && layouts.some(({ oldRegisters }) => oldRegisters.length > 0),
    newRegisters: registersAmong(wanted.fields).filter((name) => !formerRegisters.includes(name)),
    dropsJournal,
    movesFrom: moves
      ? layouts.find(({ buckets }) => !isSamePlace(buckets, wanted.buckets))?.buckets
      : undefined,
    abandoned: revised(
      layouts.map((layout) => ({ ...layout, formerMeasurements: [] })),
      wanted,
      'complete',
    ).formerMeasurements,
    layouts,
    settings: {
      ...withFormerFields(settings, everyLayout),
      JOURNAL: !foldsSeconds ? 'off' : dropsJournal ? oldJournal : settings.JOURNAL,
    },
  };
}

const isSamePlace = (a: Buckets, b: Buckets): boolean =>
  a.minutes === b.minutes && a.rollups === b.rollups;
