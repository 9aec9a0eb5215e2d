import { LineScanner, quote } from '#readings';
import type { FileFormat } from '../files/format';
import { errorAt, type Input, linesOf } from '../files/input';
import { BadRowError, type Notes } from '../files/notes';
import { type Point, pointsReader } from './points';

const STATEMENT = /^CREATE (DATABASE|RETENTION POLICY) /i;
const CONTEXT = /^# CONTEXT-(DATABASE|RETENTION-POLICY):\s*(.*)/;
/** This matches a line that ends inside a field's quoted text. */
const OPEN_TEXT = /^(?:[^ \\]|\\.)+ (?:[^"]*"(?:[^"\\]|\\[^])*")*[^"]*="(?:[^"\\]|\\[^])*$/;
/** InfluxDB's limit on a text field. */
const LONGEST_TEXT = 65_536;

function parse(text: string): Omit<Point, 'line'> | undefined {
  const found = new LineScanner(text).line();
  const head = found && new LineScanner(found.head).head();
  if (!head) return undefined;
  return {
    measurement: head.measurement,
    tags: Object.entries(head.tags),
    fields: Object.entries(found.fields),
    time: found.timestamp ?? '',
  };
}

async function* pointsOf(input: Input, notes: Notes): AsyncGenerator<Point> {
  const context: Record<string, string> = {};
  let database: string | undefined;
  /** The start of a point whose text field holds a line break. */
  let open: { text: string; line: number } | undefined;
  for await (const next of linesOf(input)) {
    const line = open?.line ?? next.line;
    const text = open ? `${open.text}\n${next.text}` : next.text.trim();
    const named = CONTEXT.exec(text);
    if (named) {
      context[named[1]] = named[2];
      database = Object.values(context).join('/');
    }
    if (text === '' || text.startsWith('#') || STATEMENT.test(text)) continue;
    const point = parse(text);
    if (point) {
      open = undefined;
      yield { ...point, line, database };
    } else if (text.length <= LONGEST_TEXT && OPEN_TEXT.test(text)) {
      open = { text, line };
    } else if (open) {
      break;
    } else {
      const problem = `${quote(text)} is not line protocol; write measurement,tag=value field=value timestamp`;
      notes.reject(new BadRowError(input, line, problem));
    }
  }
  if (open)
    throw errorAt(
      input,
      `line ${open.line}`,
      'a quote opens a text and never closes it; close or remove it',
    );
}

/** What `influx_inspect export` and `influxd inspect export-lp` write, or any other line protocol. */
export const lineProtocol: FileFormat = {
  recognises(name, head) {
    if (/\.[ct]sv$/i.test(name)) return false;
    if (/\.lp$/i.test(name) || /^# (INFLUXDB EXPORT|DDL|DML)\b/m.test(head)) return true;
    return /^\d{9,}$/.test(parse(/^[^#\s].*/m.exec(head)?.[0] ?? '')?.time ?? '');
  },
  open: (input, options) => pointsReader(input, options, (notes) => pointsOf(input, notes)),
};
