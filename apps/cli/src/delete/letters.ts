import { FileSource, setAsideFiles, SOURCE_SETTINGS, Sources } from '#dead-letters';
import { bytesOf, type RawMessage } from '#readings';
import { settingsFor } from '../command';
import { warn } from '../output';

/** Matches an id as a whole word, as plain text, JSON or line protocol writes it. */
export function patternOf(deviceIds: readonly string[]): RegExp {
  const forms = deviceIds
    .flatMap((id) => [id, JSON.stringify(id).slice(1, -1), id.replace(/[,= ]/g, '\\$&')])
    .map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return new RegExp(`(?<![\\p{L}\\p{N}_-])(${forms.join('|')})(?![\\p{L}\\p{N}_-])`, 'u');
}

/** A dead letter is often one that cannot be decoded, so its text is searched instead. */
export function textOf(letter: RawMessage & { readonly detail: string }): string {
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

/** By source, the message ids of the dead letters that name any of the devices. None is removed. */
export async function lettersNaming(deviceIds: readonly string[]): Promise<Map<string, string[]>> {
  const pattern = patternOf(deviceIds);
  const settings = settingsFor(SOURCE_SETTINGS);
  const sources = new Sources(settings, {});
  // Other commands ignore letters that were set aside, but these still hold a customer's data.
  const setAside = new FileSource(setAsideFiles(settings.DEAD_LETTER_DIR).directory);
  const found = new Map<string, string[]>();
  for (const source of [...sources.all, setAside]) {
    const ids = new Set<string>();
    try {
      await source.read((letters) => {
        for (const letter of letters) if (pattern.test(textOf(letter))) ids.add(letter.messageId);
      });
      if (source !== setAside || ids.size > 0) found.set(source.name, [...ids]);
    } catch (error) {
      warn(`The dead letters in ${source.name} could not be searched: ${(error as Error).message}`);
    }
  }
  setAside.warnings.forEach(warn);
  await sources.close(warn);
  return found;
}
