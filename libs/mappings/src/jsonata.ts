import { createRequire } from 'node:module';
import { basename } from 'node:path';
import type jsonata from 'jsonata';
import { InputError } from '#common';
import { checkJsonLimits, FaultError, LIMITS, printable } from '#readings';
import {
  keepBadNumber,
  type Mapping,
  mappingFailed,
  type MappingFile,
  resultTooLarge,
} from './mapping';

/** JSONata calls what is bound to this before each step. Its typings allow only a string. */
const STEP_HOOK = Symbol.for('jsonata.__evaluate_entry') as unknown as string;
/** No expression can name a variable that has a space in it. */
const EVALUATION = 'the evaluation';
/** These take a string apart in a single step, in which their thread cannot be stopped. */
const SPLITS_TEXT = /\$(eval|split|match|replace)\b/;
const LONGEST_SPLIT_STRING = 350_000;
/** A result is written out, and then parsed while its message may still be in memory. */
const LARGEST_RESULT_BYTES = 40 * 1024 * 1024;
const TIME_WITHOUT_OFFSET = /T[\d:.]+$/;

/** Throws an `InputError` if the file holds no expression. */
export function compileJsonata(file: MappingFile, fieldNames: readonly string[]): Mapping {
  const expression = compile(file);
  expression.assign('fields', fieldNames);
  // An object's values are evaluated side by side, and the rest would run on after one has failed.
  expression.assign(STEP_HOOK, (_node: unknown, _input: unknown, env: jsonata.Environment) => {
    if ((env.lookup(EVALUATION) as { ended: boolean }).ended) throw new Error('it has ended');
  });
  const splitsText = SPLITS_TEXT.test(file.source);

  return async (input) => {
    const { bytes, attributes, publishTime } = input;
    if (checkJsonLimits(bytes) > LONGEST_SPLIT_STRING && splitsText) {
      throw new FaultError(
        'over-limit',
        `the JSON has a string of over ${LONGEST_SPLIT_STRING} bytes, which the mapping may split; send it in parts`,
      );
    }
    const root = { data: input.data, attributes, publishTime };
    const evaluation = { ended: false };
    try {
      const result: unknown = await expression.evaluate(root, { [EVALUATION]: evaluation });
      return result === undefined || result === null ? undefined : serialize(result);
    } catch (error) {
      if (error instanceof FaultError) throw error;
      throw mappingFailed(`${basename(file.path)}, ${explain(error, file)}`, error);
    } finally {
      evaluation.ended = true;
    }
  };
}

function compile(file: MappingFile): jsonata.Expression {
  // Loaded here, so that it costs nothing to those who have no such mapping.
  const parse = createRequire(__filename)('jsonata') as typeof jsonata;
  let expression: jsonata.Expression;
  try {
    expression = parse(file.source, {
      stack: LIMITS.mappingDepth,
      sequence: LIMITS.mappingSequence,
    });
  } catch (cause) {
    const problem = explain(cause, file);
    throw new InputError(`The mapping ${file.path} is not valid JSONata: ${problem}`, { cause });
  }
  // JSONata reads a time with no offset as UTC when given a picture, but else in the host's zone.
  const original = parse('$toMillis($time, $picture)');
  const toMillis = (time?: string, picture?: string): Promise<unknown> =>
    original
      .evaluate(null, {
        time: picture === undefined ? time?.replace(TIME_WITHOUT_OFFSET, '$&Z') : time,
        picture,
      })
      .catch((error: unknown) => Promise.reject(new Error((error as Error).message)));
  expression.registerFunction('toMillis', toMillis, '<s-s?:n>');
  return expression;
}

/** JSONata throws plain objects, whose messages may quote the sender's data. */
function explain(error: unknown, { source }: MappingFile): string {
  const { message = 'unknown error', position } = error as Partial<jsonata.JsonataError>;
  const cause = printable(message, 200);
  if (position === undefined) return cause;
  const lines = source.slice(0, position).split('\n');
  return `line ${lines.length}, column ${Math.max(1, lines[lines.length - 1].length)}: ${cause}`;
}

function serialize(result: unknown): Buffer {
  // A result may hold one value many times over, so its size is checked as it grows.
  let size = 0;
  const text = JSON.stringify(result, (key, value: unknown) => {
    size += key.length + (typeof value === 'string' ? JSON.stringify(value).length + 4 : 6);
    if (size > LARGEST_RESULT_BYTES) throw resultTooLarge();
    return keepBadNumber(value);
  });
  return Buffer.from(text);
}
