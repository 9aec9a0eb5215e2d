// What `influx_inspect export` and `influxd inspect export-lp` write, or any other line protocol.
import { LineScanner, quote } from '#readings';
import type { InputFile } from '../files/input-file';
import type { Recorded } from '../files/message';
import type { Spool } from '../files/spool';
import { type Line, linesOf } from '../files/text';
import { type Point, PointReader } from './points';

const STATEMENT = /^CREATE (DATABASE|RETENTION POLICY) /i;
const CONTEXT = /^# CONTEXT-(DATABASE|RETENTION-POLICY):\s*(.*)/;
/** This matches a line that ends inside a field's quoted text. */
const OPEN_TEXT = /^(?:[^ \\]|\\.)+ (?:[^"]*"(?:[^"\\]|\\[^])*")*[^"]*="(?:[^"\\]|\\[^])*$/;
/** InfluxDB's limit on a text field. */
const LONGEST_TEXT = 65_536;

function parse({ line, text }: Line, database?: string): Point | undefined {
  const found = new LineScanner(text).line();
  const head = found && new LineScanner(found.head).head();
  if (!head) return undefined;
  const tags = new Map(Object.entries(head.tags));
  const fields = new Map(Object.entries(found.fields));
  return {
    line,
    database,
    measurement: head.measurement,
    tags,
    fields,
    time: found.timestamp ?? '',
  };
}

export function isLineProtocol(name: string, head: string): boolean {
  if (/\.lp$/i.test(name) || /^# (INFLUXDB EXPORT|DDL|DML)\b/m.test(head)) return true;
  const text = /^[^#\s].*/m.exec(head)?.[0] ?? '';
  return /^\d{9,}$/.test(parse({ line: 1, text })?.time ?? '');
}

export async function readLineProtocol(file: InputFile): Promise<Spool<Recorded>> {
  const points = new PointReader(file);
  const context: Record<string, string> = {};
  let database: string | undefined;
  /** The start of a point whose text field holds a line break. */
  let open: Line | undefined;
  const unclosed = ({ line }: Line): Error =>
    file.error(line, 'a quote opens a text and never closes it; close or remove it');

  function read(next: Line): void {
    const line = open?.line ?? next.line;
    const text = open ? `${open.text}\n${next.text}` : next.text.trim();
    const named = CONTEXT.exec(text);
    if (named) {
      context[named[1]] = named[2];
      database = Object.values(context).join('/');
    }
    if (text === '' || text.startsWith('#') || STATEMENT.test(text)) return;
    const point = parse({ line, text }, database);
    if (point) {
      open = undefined;
      points.add(point);
    } else if (text.length <= LONGEST_TEXT && OPEN_TEXT.test(text)) {
      open = { line, text };
    } else if (open) {
      throw unclosed(open);
    } else {
      const problem = `${quote(text)} is not line protocol; write measurement,tag=value field=value timestamp`;
      file.reject(line, problem);
    }
  }

  for await (const lines of linesOf(file)) lines.forEach(read);
  if (open) throw unclosed(open);
  return points.finish();
}
