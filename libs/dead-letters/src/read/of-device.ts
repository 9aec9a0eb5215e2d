import { bytesOf, FaultError } from '#readings';
import type { MeterDeadLetter } from '#usage';
import type { DeadLetter } from '../model/letter';
import type { DeadLetterSource } from '../model/source';

const MOST_LISTED = 20;

/** A letter could not be decoded, or not wholly, so its text is searched for the id as a word. */
function names(letter: DeadLetter, id: RegExp): boolean {
  if ([letter.detail, ...Object.values(letter.attributes)].some((text = '') => id.test(text)))
    return true;
  try {
    return id.test(bytesOf(letter).toString());
  } catch (error) {
    if (error instanceof FaultError) return false;
    throw error;
  }
}

/** The latest of the waiting letters that name a device, the newest first. */
export async function lettersNaming(
  sources: readonly DeadLetterSource[],
  deviceId: string,
): Promise<MeterDeadLetter[]> {
  const spellings = [deviceId, JSON.stringify(deviceId).slice(1, -1)];
  const pattern = spellings.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|');
  const id = new RegExp(`(?<![\\p{L}\\p{N}_.-])(${pattern})(?![\\p{L}\\p{N}_.-])`, 'u');
  let found: MeterDeadLetter[] = [];
  for (const source of sources) {
    await source.read((letters) => {
      for (const { messageId, publishTimeMs, reasons, detail } of letters.filter((one) =>
        names(one, id),
      )) {
        if (found.some((known) => known.messageId === messageId)) continue;
        found.push({
          messageId,
          published: new Date(publishTimeMs).toISOString(),
          reasons,
          detail,
        });
      }
      found = found.sort((a, b) => b.published.localeCompare(a.published)).slice(0, MOST_LISTED);
    });
  }
  return found;
}
