import { migrate, MAINTENANCE_SETTINGS } from '#maintenance';
import { counted } from '#common';
import { formatMinute } from '#readings';
import { storeSettingsFor } from '../command';
import { warn, write } from '../output';
import { Progress } from '../progress';
import { consent, type ConsentFlags } from './consent';
import { describePlan, describeWrites } from './report';

export async function runMigrate(flags: ConsentFlags): Promise<void> {
  const settings = await storeSettingsFor(MAINTENANCE_SETTINGS);
  let progress: Progress | undefined;
  const result = await migrate({
    settings,
    startProgress(devices) {
      progress = new Progress(devices);
      return (done) => progress?.update(done);
    },
    async approve(plan, preview) {
      progress?.clear();
      for (const line of describePlan(plan, preview, settings.TIME_ZONE)) await write(`${line}\n`);
      return consent('Migrate?', flags);
    },
  }).finally(() => progress?.clear());

  if (result === 'up-to-date')
    console.log('The stored data fits the settings. There is nothing to migrate.');
  if (typeof result === 'string') return;
  console.log(`Migrated: ${describeWrites(result)}. Workers can start with these settings.`);
  const left = result.left.reduce((sum, { windows }) => sum + windows, 0);
  if (result.seam > -Infinity) {
    warn(
      `Windows before ${formatMinute(result.seam, settings.TIME_ZONE)} keep their old meaning, and a total that includes one warns.`,
    );
  } else if (left > 0) {
    warn(
      `Left as they were: ${counted(left, 'window')}. A total that includes one mixes the old settings with the new.`,
    );
  }
}
