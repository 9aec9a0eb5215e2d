import { deletePoints, type SelectedPoints, MAINTENANCE_SETTINGS } from '#maintenance';
import { counted } from '#common';
import { shardsOf } from '#config';
import { printable } from '#readings';
import { storeSettingsFor } from '../command';
import { consent } from '../migrate/consent';
import { warn } from '../output';
import { lettersNaming } from './letters';
import { type DeleteFlags, selectionOf } from './selection';

const SHOWN = 20;

function listed(names: readonly string[]): string {
  const more = names.length > SHOWN ? [`and ${names.length - SHOWN} more`] : [];
  return [...names.slice(0, SHOWN), ...more].map((name) => `  ${printable(name, 500)}`).join('\n');
}

function printFound(found: readonly SelectedPoints[], namesShards: boolean): void {
  if (found.length === 0) {
    console.log('No point lies wholly within the span.');
    return;
  }
  const keys = new Set(found.flatMap(({ counts }) => counts.map(({ series }) => series.key)));
  console.log(`To delete, from these series:\n${listed([...keys].sort())}`);
  for (const { shard, measurement, foreign, counts } of found) {
    const total = counts.reduce((sum, { points }) => sum + points, 0);
    const where = `${measurement.name} in ${measurement.bucket}${namesShards ? ` on shard ${shard.name}` : ''}`;
    const why = foreign ? ', since InfluxDB 1.x deletes from every retention policy' : '';
    console.log(`${where}: ${counted(total, 'point')}${why}`);
  }
}

async function printLetters(deviceIds: readonly string[]): Promise<void> {
  for (const [source, ids] of await lettersNaming(deviceIds)) {
    console.log(
      `Dead letters in ${source} that name ${deviceIds.length > 1 ? 'a' : 'the'} device: ${ids.length}`,
    );
    if (ids.length === 0) continue;
    console.log(listed(ids.map((id) => `message ${id}`)));
    console.log('They are not deleted, and `sluice dead-letters retry` would store them.');
  }
}

export async function runDelete(flags: DeleteFlags): Promise<void> {
  const settings = await storeSettingsFor(MAINTENANCE_SETTINGS);
  const selection = selectionOf(flags, settings.TIME_ZONE);
  const result = await deletePoints({
    settings,
    selection,
    warn,
    approve(found) {
      printFound(found, shardsOf(settings).length > 1);
      if (flags.from !== undefined) console.log("The windows at the span's edges will be rebuilt.");
      return consent('Delete?', flags);
    },
  });
  if (result === 'nothing-stored') console.log('Nothing is stored for this selection.');
  if (typeof result === 'object') console.log('Deleted. Nothing of the selection is left.');
  await printLetters(selection.deviceIds);
  console.log(
    'Messages that are still in Pub/Sub, or that are published later, will be stored again.',
  );
  if (typeof result === 'object' && result.differing.length > 0) {
    warn(
      `Near the span, ${counted(result.differing.length, 'rollup')} could not be made to fit the minutes. \`sluice verify\` says why.`,
    );
    process.exitCode = 1;
  }
}
