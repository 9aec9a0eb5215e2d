import { spawnSync } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { register } from 'node:module';
import { basename } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect, types } from 'node:util';
import { InputError } from '#common';
import { FaultError, LIMITS, printable } from '#readings';
import type { MapFunction } from './map-function';
import {
  keepBadNumber,
  type Mapping,
  mappingFailed,
  type MappingFile,
  readMappingFile,
  resultTooLarge,
} from './mapping';

/** A place in a stack trace, as a path or a URL, with a line and perhaps a column. */
const PLACE = /(?<=^|[ (])((?:file:\/\/)?\/.*?):(\d+)(?::(\d+))?\)?$/gm;

export async function importMapping(file: MappingFile): Promise<Mapping> {
  let exported: unknown;
  try {
    const url = pathToFileURL(existsSync(file.path) ? realpathSync(file.path) : file.path).href;
    if (hasChanged(file)) pinSource(url, file.source);
    exported = defaultOf(await import(url));
  } catch (cause) {
    const problem = explain(cause, cause instanceof SyntaxError ? checkSyntax(file) : '');
    throw new InputError(`The mapping ${file.path} does not load: ${problem}`, { cause });
  }
  // TypeScript compiles `export default` to `exports.default`, which is one level further in.
  const map = typeof exported === 'function' ? exported : defaultOf(exported);
  if (typeof map === 'function') return mappingOf(map as MapFunction);
  throw new InputError(
    `The mapping ${file.path} exports no function; write export default (message) => …, or module.exports = (message) => …`,
  );
}

export function mappingOf(map: MapFunction): Mapping {
  return async (input) => {
    try {
      const result = await map(input);
      return result === undefined || result === null ? undefined : serialize(result);
    } catch (error) {
      if (error instanceof FaultError && error.reason === 'over-limit') throw error;
      throw mappingFailed(explain(error), error);
    }
  };
}

const defaultOf = (exported: unknown): unknown =>
  (exported as { default?: unknown } | null | undefined)?.default;

function serialize(result: unknown): Buffer {
  let text = JSON.stringify(result) as string | undefined;
  if (text === undefined) throw new TypeError(`it returned a ${typeof result}; return readings`);
  if (text.length > LIMITS.bodyBytes) throw resultTooLarge();
  // A replacer is several times slower, so it is used only where a number may have been lost.
  if (text.includes('null')) text = JSON.stringify(result, (_, value) => keepBadNumber(value));
  return Buffer.from(text);
}

function hasChanged({ path, source }: MappingFile): boolean {
  return !existsSync(path) || readMappingFile(path).source !== source;
}

/**
 * A thread that replaces another must run the same mapping, even if the file has been edited since.
 * Node's hooks take a thread of their own, so they are used only then.
 */
function pinSource(url: string, source: string): void {
  const hooks = `
    const [pinned, source] = ${JSON.stringify([url, source])};
    export const load = (url, context, next) =>
      next(url, url === pinned ? { ...context, source } : context);`;
  register(`data:text/javascript,${encodeURIComponent(hooks)}`);
}

/** The syntax error of an ES module does not say where it is, but Node prints that when asked. */
function checkSyntax({ path }: MappingFile): string {
  const { stderr } = spawnSync(process.execPath, ['--check', path], { encoding: 'utf8' });
  return stderr.split('\n').find((line) => /:\d+$/.test(line)) ?? '';
}

/** Says what was thrown, and the nearest line that is neither Sluice's nor a package's. */
export function explain(error: unknown, knownPlace = ''): string {
  // An error from another thread passes only the first test, and one from another context the second.
  if (!(error instanceof Error || types.isNativeError(error)))
    return `it threw ${printable(inspect(error), 200)}`;
  const what = printable(`${error.name}: ${error.message}`, 300);
  // The message may quote a sender's text, which must not pass for a place.
  const trace = (error.stack ?? '').replace(error.message, '');
  for (const [, where, line, column = ''] of `${knownPlace}\n${trace}`.matchAll(PLACE)) {
    if (/\/node_modules\/|\/libs\/\w+\/src\//.test(where)) continue;
    const name = printable(basename(where), 100);
    return `${name}, line ${line}${column && `, column ${column}`}: ${what}`;
  }
  return what;
}
