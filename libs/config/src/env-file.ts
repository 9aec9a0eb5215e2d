import { parse } from 'dotenv';
import { readText } from './derived';

export interface EnvFile {
  readonly values: Readonly<Partial<Record<string, string>>>;
  readonly problems: readonly string[];
}

/** A file that does not exist sets nothing. Nor does a folder, such as a Python environment. */
export function readEnvFile(path: string): EnvFile {
  try {
    return { values: parse(readText(path)), problems: [] };
  } catch (error) {
    const { code = 'unreadable' } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'EISDIR') return { values: {}, problems: [] };
    const problem =
      code === 'ERR_ENCODING_INVALID_ENCODED_DATA'
        ? 'is not UTF-8 text; save it as UTF-8'
        : `cannot be read (${code})`;
    return { values: {}, problems: [`${path} ${problem}`] };
  }
}
