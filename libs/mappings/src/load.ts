import { importMapping } from './javascript';
import { compileJsonata } from './jsonata';
import type { Mapping, MappingFile } from './mapping';

/** Loads a mapping of either kind on this thread. Rejects with an `InputError` if it is broken. */
export async function loadMapping(
  file: MappingFile,
  fieldNames: readonly string[],
): Promise<Mapping> {
  return /\.[cm]?js$/.test(file.path) ? importMapping(file) : compileJsonata(file, fieldNames);
}
