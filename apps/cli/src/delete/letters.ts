import { FileSource, namesAnyOf, setAsideFiles, SOURCE_SETTINGS, Sources } from '#dead-letters';
import { settingsFor } from '../command';
import { warn } from '../output';

/** By source, the message ids of the dead letters that name any of the devices. None is removed. */
export async function lettersNaming(deviceIds: readonly string[]): Promise<Map<string, string[]>> {
  const namesDevice = namesAnyOf(deviceIds);
  const settings = settingsFor(SOURCE_SETTINGS);
  const sources = new Sources(settings, {});
  // Other commands ignore letters that were set aside, but these still hold a customer's data.
  const setAside = new FileSource(setAsideFiles(settings.DEAD_LETTER_DIR).directory);
  const found = new Map<string, string[]>();
  for (const source of [...sources.all, setAside]) {
    const ids = new Set<string>();
    try {
      await source.read((letters) => {
        for (const letter of letters) if (namesDevice(letter)) ids.add(letter.messageId);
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
