import { access, constants, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { SluiceError } from '#common';
import type { Settings } from '#config';
import type { CheckReport } from '#pubsub';
import { bytesIn, filesIn, MIB, unlessMissing } from './directory';

/** The directory is made when it is first needed, so until then its nearest parent decides. */
async function checkWritable(path: string): Promise<void> {
  const found = await stat(path).catch(unlessMissing);
  if (!found) return checkWritable(dirname(path));
  if (!found.isDirectory()) throw new SluiceError('bad-settings', `${path} is not a directory`);
  await access(path, constants.R_OK | constants.W_OK | constants.X_OK);
}

/** Reports whether dead-letter files can be written, and whether some are waiting. */
export async function checkDirectory(settings: Settings, report: CheckReport): Promise<void> {
  const directory = resolve(settings.DEAD_LETTER_DIR);
  try {
    await checkWritable(directory);
    report.add('ok', `This user may write to ${directory}`);
    const usedMb = bytesIn(await filesIn(directory)) / MIB;
    if (usedMb === 0) return;
    const percent = Math.ceil((100 * usedMb) / settings.DEAD_LETTER_MAX_MB);
    report.add(
      'warning',
      `Dead letters are waiting, and take ${percent}% of DEAD_LETTER_MAX_MB; see \`sluice dead-letters list\``,
    );
  } catch (error) {
    // With a topic, files are only the fallback.
    report.add(
      settings.PUBSUB_DEAD_LETTER_TOPIC === undefined ? 'failed' : 'warning',
      `Cannot write to ${directory} (${(error as Error).message}); make it a writable directory, or change DEAD_LETTER_DIR`,
    );
  }
}
