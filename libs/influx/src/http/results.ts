import type { Failure } from '#storage';
import { failureOfStatement, jsonIn } from './errors';
import type { Target } from './target';

export type Cell = string | number | boolean | null;

/** A long series comes as several of these in a row. */
export interface ResultSeries {
  readonly name?: string;
  readonly tags?: Readonly<Record<string, string>>;
  readonly columns: readonly string[];
  readonly values?: readonly (readonly Cell[])[];
  readonly partial?: boolean;
}

interface Chunk {
  readonly error?: string;
  readonly results?: readonly {
    readonly statement_id?: number;
    readonly series?: readonly ResultSeries[];
    readonly partial?: boolean;
    readonly error?: string;
  }[];
}

const CUT_SHORT: Failure = { kind: 'unavailable', detail: 'sent an incomplete reply to a query' };

/** Reads a chunked reply, a JSON document a line. Anything short of the whole is a failure. */
export function parseResults(
  body: string,
  statements: number,
  target: Target,
): ResultSeries[][] | Failure {
  const results = Array.from({ length: statements }, (): ResultSeries[] => []);
  const ended = new Set<number>();
  for (const line of body.split('\n')) {
    if (line.trim() === '') continue;
    const chunk = jsonIn(line) as Chunk;
    if (chunk.error) return failureOfStatement(chunk.error, target);
    if (!chunk.results) return CUT_SHORT;
    for (const { statement_id: id = 0, series = [], partial, error } of chunk.results) {
      if (error) return failureOfStatement(error, target);
      if (!(id in results)) return CUT_SHORT;
      for (const one of series) results[id].push(one);
      if (partial ?? series.at(-1)?.partial) ended.delete(id);
      else ended.add(id);
    }
  }
  return ended.size === statements ? results : CUT_SHORT;
}

/** The rows of a `SHOW` statement, by column name. */
export function recordsOf(result: readonly ResultSeries[]): Record<string, Cell>[] {
  return result.flatMap(({ columns, values = [] }) =>
    values.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]]))),
  );
}
