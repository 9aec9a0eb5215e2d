import { FORMAT_ATTRIBUTE, MINUTES_PER_DAY, MS_PER_MINUTE } from '#readings';
import { isoOf, type Recorded } from '../files/message';
import type { ImportOptions } from '../files/options';
import { type Cell, hasValue } from './fields';
import { partsOf, type Pass, type Reading, slotMsOf } from './reading';
import { SlotJudge } from './slots';
import { gathered, groupsOf } from './window';

/** With this attribute, a worker takes a message as it is: unmapped, as JSON, and not shifted again. */
const ATTRIBUTES = { [FORMAT_ATTRIBUTE]: 'json' };

type Item = Record<string, Cell>;

const holds = (item: Item | undefined, name: string): boolean =>
  item !== undefined && Object.hasOwn(item, name) && hasValue(item[name]);

/** Rows of one slot that fill different fields become one reading. Each starts as `blank`. */
function addItems(
  items: Item[],
  slot: readonly Reading[],
  names: readonly string[],
  blank: Item,
): void {
  let item: Item | undefined;
  for (const { ms, values } of slot) {
    const last = item;
    if (!item || names.some((name, field) => hasValue(values[field]) && holds(last, name))) {
      item = { timestamp: isoOf(ms), ...blank };
      items.push(item);
    }
    for (let field = 0; field < names.length; field++) {
      const name = names[field];
      if (values[field] !== undefined && !(item === last && holds(item, name)))
        item[name] = values[field];
    }
  }
}

function messageOf(
  slots: readonly Reading[][],
  names: readonly string[],
  options: ImportOptions,
): Recorded & { line: number } {
  const [[{ series }]] = slots;
  const { device, tags } = partsOf(series);
  // A worker refuses a reading that lacks a required field's key, but takes null as a gap.
  const required = options.usageFields.filter((field) => field.required);
  const blank = Object.fromEntries(required.map(({ name }) => [name, null]));
  const readings: Item[] = [];
  const rows = { count: 0, series, earliestMs: Infinity };
  let latestMs = -Infinity;
  let line = Infinity;
  for (const slot of slots) {
    addItems(readings, slot, names, blank);
    rows.count += slot.length;
    line = Math.min(line, slot[0].line);
    rows.earliestMs = Math.min(rows.earliestMs, slot[0].ms);
    latestMs = Math.max(latestMs, slot[slot.length - 1].ms);
  }
  const body = {
    deviceId: options.device ?? device,
    tags: tags.length > 0 ? Object.fromEntries(tags) : undefined,
    readings,
  };
  const data = Buffer.from(JSON.stringify(body));
  return { data, attributes: ATTRIBUTES, line, place: `line ${line}`, latestMs, rows };
}

/** Turns a file's readings into messages in Sluice's own form, each of one series and of whole minutes. */
export async function* messagesOf(
  readings: AsyncIterable<readonly Reading[]>,
  fieldNames: readonly string[],
  pass: Pass,
): AsyncGenerator<Recorded, void> {
  const { input, options, notes } = pass;
  for (const name of fieldNames) {
    if (options.usageFields.some((field) => field.name === name)) continue;
    notes.add(input, `--field ${name}`, 'a worker stores a field only if USAGE_FIELDS has it');
  }
  if (options.usualMarks === 'end' && options.timestampMarks === undefined) {
    notes.add(
      input,
      'TIMESTAMP_MARKS=end',
      'each row is stored one slot before its time; what Sluice stored or exported is already so, and takes --timestamp-marks start',
    );
  }
  const size = options.rate === undefined && options.speed === undefined ? MINUTES_PER_DAY : 1;
  const slotMs = slotMsOf(options);
  const judge = new SlotJudge(pass, fieldNames);

  function messagesOfSeries(spans: Reading[][]): ReturnType<typeof messageOf>[] {
    const messages = [];
    let slots: Reading[][] = [];
    let rows = 0;
    for (const span of spans.sort((a, b) => a[0].line - b[0].line)) {
      for (const slot of span.length === 1 ? [span] : groupsOf(span, slotMs)) {
        const kept = judge.judge(slot);
        if (kept.length > 0) slots.push(kept);
        rows += kept.length;
      }
      if (rows < size) continue;
      messages.push(messageOf(slots, fieldNames, options));
      [slots, rows] = [[], 0];
    }
    return rows > 0 ? [...messages, messageOf(slots, fieldNames, options)] : messages;
  }

  // With JOURNAL=1s each second stands alone, so a paced run can send it when it is due.
  const spanMs = options.journal === '1s' ? slotMs : MS_PER_MINUTE;
  for await (const messages of gathered(readings, spanMs, messagesOfSeries)) {
    yield* messages.sort((a, b) => a.line - b.line);
  }
}
