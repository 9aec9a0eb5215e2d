import { parse } from 'dotenv';
import { readText } from './derived';
import { VARIABLE_NAMES } from './schema';

export interface EnvFile {
  readonly values: Readonly<Partial<Record<string, string>>>;
  /** Each names the file and the line. None shows a value, which may be a secret. */
  readonly problems: readonly string[];
}

/** Ways of writing a value that dotenv takes without a word, but not as they were meant. */
const MISTAKES: readonly (readonly [RegExp, string])[] = [
  [/^\s*[“”„‘’]/, 'is in curly quotes; use straight ones'],
  [
    /^(?!\s*["'`])[^#]*(?<!\s)#/,
    'would be cut at its #; put the value in quotes, or a space before a comment',
  ],
  [/^\s*(["'`])(?!.*\1)/, 'has a quote that is not closed; close it on the same line'],
  [
    /^\s*(["'`])((?!\1).)*\1(?!\s*(#|$))/,
    'has a quote inside it or text after it; put the whole value in another kind of quotes',
  ],
  [/^\s*"[^"]*\\[nr]/, 'has \\n or \\r in double quotes, which is a line break; use single quotes'],
];

/** dotenv never reports an error, so each line is checked against what it made of the file. */
function checked(path: string, text: string): EnvFile {
  const values = parse(text);
  const continuations = Object.values(values).flatMap((value) => value.split('\n').slice(1));
  const misread: Record<string, string> = {};
  const problems = text.split(/\r\n?|\n/).flatMap((line, index) => {
    const place = `${path}, line ${index + 1}`;
    const entry = Object.entries(parse(line)).at(0);
    if (!entry) {
      const isContinuation = continuations.includes(line.replace(/["'`]\s*(#.*)?$/, ''));
      if (isContinuation || /^\s*(#|$)/.test(line)) return [];
      return `${place}: write NAME=value, or start the line with #`;
    }
    const [name, value] = entry;
    if (!VARIABLE_NAMES.includes(name)) return [];
    const mistake = MISTAKES.find(([pattern]) => pattern.test(line.replace(/^[^=:]*./, '')));
    if (!mistake && (value === '' || value === values[name])) return [];
    // A misread value is not passed on, since a later check would show it.
    misread[name] = '';
    return `${place}: ${name} ${mistake?.[1] ?? 'is set again further down, or a quote spans this line; keep one value, and close the quote'}`;
  });
  return { values: { ...values, ...misread }, problems };
}

/** A file that does not exist sets nothing. Nor does a folder, such as a Python environment. */
export function readEnvFile(path: string): EnvFile {
  try {
    return checked(path, readText(path));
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
