import { access, constants, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { decoderOptionsOf, layoutOf, type Settings } from '#config';
import { deadLetterBytes } from '#dead-letters';
import { createDecoder } from '#readings';
import { type Finding, Findings } from './finding';

const MIB = 1024 * 1024;

export async function checkMapping(settings: Settings): Promise<Finding[]> {
  const file = settings.MESSAGE_MAPPING_FILE;
  if (file === undefined) return [];
  const findings = new Findings('Mapping');
  await findings.require(() => {
    createDecoder(layoutOf(settings), decoderOptionsOf(settings));
    findings.add('ok', `${file} compiles`);
  });
  return findings.all;
}

/** The directory is made when it is first needed, so until then its nearest parent decides. */
async function checkWritable(path: string): Promise<void> {
  try {
    if (!(await stat(path)).isDirectory()) throw new Error(`${path} is not a directory`);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    await checkWritable(dirname(path));
    return;
  }
  await access(path, constants.R_OK | constants.W_OK | constants.X_OK);
}

export async function checkDirectory(settings: Settings): Promise<Finding[]> {
  const directory = resolve(settings.DEAD_LETTER_DIR);
  const findings = new Findings('Dead-letter files');
  try {
    await checkWritable(directory);
    findings.add('ok', `This user may write to ${directory}`);
    const usedMb = (await deadLetterBytes(directory)) / MIB;
    if (usedMb > 0) {
      const percent = Math.ceil((100 * usedMb) / settings.DEAD_LETTER_MAX_MB);
      findings.add(
        'warning',
        `Dead letters are waiting, and take ${percent}% of DEAD_LETTER_MAX_MB; see \`sluice dead-letters list\``,
      );
    }
  } catch (error) {
    // With a topic, files are only the fallback.
    findings.add(
      settings.PUBSUB_DEAD_LETTER_TOPIC === undefined ? 'failed' : 'warning',
      `Cannot write to ${directory} (${(error as Error).message}); make it a writable directory, or change DEAD_LETTER_DIR`,
    );
  }
  return findings.all;
}
