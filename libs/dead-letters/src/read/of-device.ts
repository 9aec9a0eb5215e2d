import { bytesOf } from '#readings';
import type { MeterDeadLetter } from '#usage';
import type { DeadLetter } from '../model/letter';
import type { DeadLetterSource } from '../model/source';

const MOST_LISTED = 20;

type Searched = Pick<DeadLetter, 'data' | 'attributes' | 'detail'>;

function textOf(letter: Searched): string {
  let body = letter.data;
  try {
    body = bytesOf(letter);
  } catch {
    // A body that cannot be unzipped is searched as it is.
  }
  const text = [body.toString(), letter.detail, ...Object.values(letter.attributes)].join('\n');
  return text.replace(/\\u([\da-f]{4})/gi, (_, code: string) =>
    String.fromCharCode(parseInt(code, 16)),
  );
}

/**
 * Makes a test of whether a letter names any of some devices. A letter often cannot be decoded, so
 * its text is searched for each id as a whole word, as plain text, JSON or line protocol writes it.
 */
export function namesAnyOf(deviceIds: readonly string[]): (letter: Searched) => boolean {
  const forms = deviceIds
    .flatMap((id) => [id, JSON.stringify(id).slice(1, -1), id.replace(/[,= ]/g, '\\$&')])
    .map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  const pattern = new RegExp(`(?<![\\p{L}\\p{N}_-])(${forms.join('|')})(?![\\p{L}\\p{N}_-])`, 'u');
  return (letter) => pattern.test(textOf(letter));
}

/** The latest of the waiting letters that name a device, the newest first. */
export async function lettersNaming(
  sources: readonly DeadLetterSource[],
  deviceId: string,
): Promise<MeterDeadLetter[]> {
  const namesDevice = namesAnyOf([deviceId]);
  let found: MeterDeadLetter[] = [];
  for (const source of sources) {
    await source.read((letters) => {
      for (const { messageId, publishTimeMs, reasons, detail } of letters.filter(namesDevice)) {
        if (found.some((known) => known.messageId === messageId)) continue;
        const published = new Date(publishTimeMs).toISOString();
        found.push({ messageId, published, reasons, detail });
      }
      found = found.sort((a, b) => b.published.localeCompare(a.published)).slice(0, MOST_LISTED);
    });
  }
  return found;
}
