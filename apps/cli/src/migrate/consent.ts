import { SluiceError, UsageError } from '#common';
import { confirm } from '../replay/terminal';

export interface ConsentFlags {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

/** Asks before a command changes stored data. It gives false for a dry run, and throws on a no. */
export async function consent(question: string, { dryRun, yes }: ConsentFlags): Promise<boolean> {
  if (dryRun) {
    console.log('Dry run: nothing was changed.');
    return false;
  }
  if (yes) return true;
  if (!process.stdin.isTTY) {
    throw new UsageError('There is no terminal to ask on, so nothing was changed; give --yes');
  }
  if (await confirm(question)) return true;
  throw new SluiceError('bad-input', 'Cancelled; nothing was changed');
}
