import { SluiceError } from '#common';
import { layoutOf, SCHEMA } from '#config';
import {
  describeChange,
  type LayoutChange,
  layoutChanges,
  describeStored,
  type GroupLayout,
  keepsJournal,
  type RecordedLayout,
  type RecordedSettings,
  revised,
} from '#control';
import { type Field, hasComputedTiers, rollupShapeOf } from '#readings';
import type { ShardReader } from '#usage';
import type { VerifySettings } from '../verify/job';

export interface MigrationPlan {
  readonly changes: readonly LayoutChange[];
  /** Why the rollups are gone through even where no change asks for it. */
  readonly because: 'no-record' | 'unfinished' | 'partial' | undefined;
  readonly rebuilds: boolean;
  /** A function changes, so only minutes can be built from. */
  readonly changesMeaning: boolean;
  readonly dropsJournal: boolean;
  /** Measurements that leave the settings. They are neither read nor deleted. */
  readonly abandoned: readonly string[];
  /** The settings to rebuild with. */
  readonly rebuildSettings: VerifySettings;
}

/** The records of every group whose points a rebuild with these settings would reach. */
export async function recordsReached(reader: ShardReader): Promise<readonly GroupLayout[]> {
  return (await reader.paced(0, () => describeStored(reader.control))).layouts;
}

/** A rollup that is deleted and built again must keep the fields that have left the settings. */
export function withFormerFields(
  settings: VerifySettings,
  wanted: RecordedSettings,
  layouts: readonly RecordedLayout[],
): VerifySettings {
  const { formerFields } = revised(layouts, wanted, 'complete');
  const former = formerFields.flatMap((entry) => SCHEMA.USAGE_FIELDS.value.parse(entry) as Field[]);
  const fields = [...settings.USAGE_FIELDS];
  for (const field of former) {
    // Its name may have passed to another column, as `power_max` does to `power:mean+max`.
    const names = rollupShapeOf([...fields, field]).columns.map(({ name }) => name);
    if (new Set(names).size === names.length) fields.push(field);
  }
  return { ...settings, USAGE_FIELDS: fields };
}

/** Stored points do not say which group wrote them, so every group must need the same migration. */
function checkGroupsAgree(
  records: readonly GroupLayout[],
  settings: VerifySettings,
  wanted: RecordedSettings,
): void {
  const groups = records.map(({ group, layout }) => ({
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

/** `byShard` has each shard's `recordsReached`. Undefined if there is nothing to do. */
export function planMigration(
  byShard: readonly (readonly GroupLayout[])[],
  settings: VerifySettings,
  wanted: RecordedSettings,
): MigrationPlan | undefined {
  const layouts = byShard.flatMap((records) => {
    const own = records.filter(({ group }) => group === settings.WRITER_GROUP);
    return (own.length > 0 ? own : records).map(({ layout }) => layout);
  });
  const found = layouts.flatMap((layout) => layoutChanges(layout, wanted));
  const changes = [...new Map(found.map((change) => [describeChange(change), change])).values()];
  const states = layouts.map(({ state }) => state);
  let because: MigrationPlan['because'];
  if (states.includes('migrating') || states.includes('mixed')) because = 'unfinished';
  else if (states.includes('partial')) because = 'partial';
  else if (byShard.some(({ length }) => length === 0) && hasComputedTiers(layoutOf(settings)))
    because = 'no-record';
  if (changes.length === 0 && !because) return undefined;
  for (const records of byShard) checkGroupsAgree(records, settings, wanted);

  const migrates = (name: string): boolean =>
    changes.some(({ setting, needs }) => setting === name && needs === 'migration');
  const changesMeaning = migrates('USAGE_FIELDS') || states.includes('mixed');
  // With slots of a second, a minute is its field's function over them, so it changes too.
  const refoldsMinutes = changesMeaning && layouts.some(({ journal }) => journal === '1s');
  const everyLayout = byShard.flat().map(({ layout }) => layout);
  return {
    changes,
    because,
    rebuilds:
      because !== undefined ||
      changes.some(({ setting, needs }) => needs !== 'nothing' && setting !== 'JOURNAL'),
    changesMeaning,
    dropsJournal: migrates('JOURNAL') && !changes.some(keepsJournal),
    abandoned: revised(
      layouts.map((layout) => ({ ...layout, formerMeasurements: [] })),
      wanted,
      'complete',
    ).formerMeasurements,
    rebuildSettings: {
      ...withFormerFields(settings, wanted, everyLayout),
      JOURNAL: refoldsMinutes ? '1s' : 'off',
    },
  };
}
