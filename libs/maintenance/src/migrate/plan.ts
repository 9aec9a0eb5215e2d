import { SluiceError } from '#common';
import {
  bucketsOf,
  describeChange,
  firstLayout,
  isMigrating,
  type LayoutChange,
  layoutChanges,
  measurementsOf,
  type RecordedLayout,
  type RecordedSettings,
  registersAmong,
  storedFieldsOf,
} from '#control';
import { hasComputedTiers } from '#readings';
import type { Buckets } from '#storage';
import { type MaintenanceSettings, type Shard, withFormerFields } from '../shard';

type Seams = Pick<RecordedLayout, 'meaningFrom' | 'bookingFrom' | 'pendingSeam'>;

/** What a migration has to do. Its seams are the latest that any shard records. */
export interface MigrationPlan extends Seams {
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
  /** Every InfluxDB bucket that holds the data, before the migration or after it. */
  readonly buckets: readonly string[];
  /** Measurements that leave the settings. They are neither read nor deleted. */
  readonly abandoned: readonly string[];
  /** The settings to rebuild with. */
  readonly settings: MaintenanceSettings;
}

/** These two journals are stored alike, and differ only in how a minute is made from them. */
const keepsSeconds = (journal: string): journal is '1s' | 'auto' =>
  journal === '1s' || journal === 'auto';

/** Stored points do not say which group wrote them, so every group must need the same migration. */
function checkGroupsAgree({ meaning }: Shard, wanted: RecordedSettings): void {
  const groups = meaning.layouts.map((layout) => ({
    group: layout.group,
    needs: layoutChanges(layout, wanted)
      .filter(({ needs }) => needs === 'migration')
      .map(describeChange),
  }));
  const first =
    groups.find(({ group }) => group === wanted.group) ??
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
async function layoutsOf({ meaning, control, reader }: Shard): Promise<readonly RecordedLayout[]> {
  if (meaning.layouts.length === 0) return [await reader.paced(0, () => firstLayout(control))];
  const own = meaning.layouts.find(({ group }) => group === control.group);
  return own ? [own] : meaning.layouts;
}

/** Undefined if there is nothing to do. */
export async function planMigration(shards: readonly Shard[]): Promise<MigrationPlan | undefined> {
  const [{ settings, control, reader }] = shards;
  const wanted = await control.wanted();
  const layouts = (await Promise.all(shards.map(layoutsOf))).flat();
  const latest = (seam: keyof Seams): number => Math.max(...layouts.map((one) => one[seam]));
  const found = layouts.flatMap((layout) => layoutChanges(layout, wanted));
  const changes = [...new Map(found.map((change) => [describeChange(change), change])).values()];
  const migrationOf = (setting: RegExp): LayoutChange | undefined =>
    changes.find((change) => setting.test(change.setting) && change.needs === 'migration');

  const isUnrecorded = shards.some(({ meaning }) => meaning.layouts.length === 0);
  let because: MigrationPlan['because'];
  if (layouts.some(isMigrating)) because = 'unfinished';
  else if (layouts.some(({ state }) => state === 'partial')) because = 'partial';
  else if (isUnrecorded && hasComputedTiers(reader.layout)) because = 'no-record';
  else if (changes.length === 0 && latest('meaningFrom') > -Infinity) because = 'earlier-meaning';
  else if (changes.length === 0) return undefined;
  for (const shard of shards) checkGroupsAgree(shard, wanted);

  const journal = migrationOf(/JOURNAL/);
  const dropsJournal = journal !== undefined && ![journal.from, journal.to].every(keepsSeconds);
  const changesMeaning =
    because === 'earlier-meaning' ||
    layouts.some(({ state }) => state === 'mixed') ||
    migrationOf(/USAGE_FIELDS|TIMESTAMP_MARKS/) !== undefined ||
    (journal !== undefined && !dropsJournal);
  // With slots of a second, a minute is its field's function over them, so it may change too.
  const { journal: oldJournal } = layouts[0];
  const foldsSeconds = changesMeaning && keepsSeconds(oldJournal);
  const formerRegisters = registersAmong(layouts.flatMap(storedFieldsOf));
  const isElsewhere = ({ buckets }: RecordedLayout): boolean =>
    buckets.minutes !== wanted.buckets.minutes || buckets.rollups !== wanted.buckets.rollups;
  const kept = measurementsOf(wanted);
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
    movesFrom: migrationOf(/_BUCKET/) && layouts.find(isElsewhere)?.buckets,
    buckets: bucketsOf([wanted, ...shards.flatMap(({ meaning }) => meaning.layouts)]),
    abandoned: [...new Set(layouts.flatMap(measurementsOf))].filter((name) => !kept.includes(name)),
    meaningFrom: latest('meaningFrom'),
    bookingFrom: latest('bookingFrom'),
    pendingSeam: latest('pendingSeam'),
    settings: {
      ...withFormerFields(shards),
      JOURNAL: !foldsSeconds ? 'off' : dropsJournal ? oldJournal : settings.JOURNAL,
    },
  };
}

/** The minute before which steps stay booked as an earlier release did, once the seam is at `seam`. */
export const bookingFromOf = ({ rebooks, bookingFrom }: MigrationPlan, seam: number): number =>
  rebooks ? seam : Math.min(seam, bookingFrom);
