import { InputError } from '#common';
import { importMapping } from './javascript';
import { compileJsonata } from './jsonata';
import type { Mapping, MappingFile } from './mapping';

/** Loads a mapping of either kind on this thread. Rejects with an `InputError` if it is broken. */
export async function loadMapping(
  file: MappingFile,
  fieldNames: readonly string[],
): Promise<Mapping> {
  if (/\.[cm]?ts$/.test(file.path)) {
    throw new InputError(`The mapping ${file.path} is TypeScript; compile it, and name the result`);
  }
  return /\.[cm]?js$/.test(file.path) ? importMapping(file) : compileJsonata(file, fieldNames);
}
