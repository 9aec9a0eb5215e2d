import { field as fieldOf } from '#influx';
import { registerFields } from '#rollup';
import { endPoints } from '../scan/ends';
import { groupedBy, payForValues, select, type Selected, type Selection } from '../scan/select';
import type { StepEvent } from './event';

/** A rollup of this many times the mean of the others is taken to hold a surge. */
const SURGE_FACTOR = 100;
/** Rollups are counted in this many spans to a gap, which is how closely a silence is measured. */
const SPANS_PER_GAP = 14;

/**
 * Finds what hints and rollups still show of registers whose minutes, before `horizon`, have
 * expired. They tell when a total may have gone wrong, but not by how much.
 */
export async function expiredEventsOf(whole: Selection, horizon: number): Promise<StepEvent[]> {
  const { reader, range } = whole;
  const { layout } = reader;
  const registers = registerFields(layout);
  if (registers.length === 0) return [];
  const selection = { ...whole, range: { ...range, to: Math.min(range.to, horizon) } };
  const hints = await endPoints({ ...selection, tier: 'hints', isLookup: true }, 'first');
  const around = [
    ...(await endPoints({ ...whole, range: { from: -Infinity, to: range.from } }, 'last')),
    ...(await endPoints({ ...whole, range: { from: selection.range.to, to: Infinity } }, 'first')),
  ];
  const events: StepEvent[] = [];
  for (const field of registers) {
    const spans = await spansOf(selection, field);
    const silences = silencesOf(selection, field, spans, around);
    const hinted = hints.filter(({ cells }) => !Number.isNaN(cells[field]));
    const odd = new Map(
      [...oddSpans(selection, field, spans), ...hinted].map((one) => [one.series.key, one]),
    );
    for (const { series, minute } of odd.values()) {
      events.push({
        kind: 'unchecked',
        series,
        field,
        minute,
        previousMinute: minute,
        amount: NaN,
      });
    }
    events.push(...silences);
  }
  return events;
}

function spanMinutes({ reader: { layout }, tier }: Selection): number {
  return Math.max(
    layout.resolutions[tier].minutes,
    Math.ceil(layout.registerGapMinutes / SPANS_PER_GAP),
  );
}

/** For each span that has rollups, their least and greatest rise, their sum and their number. */
async function spansOf(selection: Selection, field: number): Promise<Selected[]> {
  const name = fieldOf(selection.reader.layout.fields[field].name);
  const calls = ['min', 'max', 'sum', 'count'].map((call) => `${call}(${name})`).join(',');
  // InfluxDB makes every span from the range's start, even those that it does not send.
  const from = await selection.reader.firstStored(
    [selection.tier],
    selection.deviceIds,
    selection.range,
  );
  const spans = await select(
    { ...selection, range: { ...selection.range, from } },
    (source) => `SELECT ${calls} ${source} GROUP BY time(${spanMinutes(selection)}m),* fill(none)`,
  );
  await payForValues(
    selection.reader,
    spans.reduce((sum, { cells }) => sum + 2 * cells[3], 0),
  );
  return spans;
}

/** Each series' first span with a negative rollup or a surge. */
function oddSpans({ reader }: Selection, field: number, spans: readonly Selected[]): Selected[] {
  if (reader.layout.fields[field].mode === 'net') return [];
  return [...groupedBy(spans, ({ series }) => series.key).values()].flatMap((own) => {
    const inUse = own.filter(({ cells }) => cells[2] > 0);
    const [sum, count] = [2, 3].map((at) => inUse.reduce((all, { cells }) => all + cells[at], 0));
    const isSurge = (rise: number): boolean =>
      sum > rise && rise > (SURGE_FACTOR * (sum - rise)) / (count - 1);
    return own.find(({ cells: [least, most] }) => least < 0 || isSurge(most)) ?? [];
  });
}

function silencesOf(
  selection: Selection,
  field: number,
  spans: readonly Selected[],
  around: readonly Selected[],
): StepEvent[] {
  const longest = selection.reader.layout.registerGapMinutes - spanMinutes(selection);
  const points = [...spans, ...around.filter(({ cells }) => !Number.isNaN(cells[field]))];
  points.sort((a, b) => a.minute - b.minute);
  return [...groupedBy(points, ({ series }) => series.key).values()].flatMap((own) =>
    own.slice(1).flatMap(({ series, minute }, at): StepEvent[] => {
      const previousMinute = own[at].minute;
      if (minute - previousMinute <= Math.max(longest, spanMinutes(selection))) return [];
      return [{ kind: 'unbooked-rise', series, field, minute, previousMinute, amount: NaN }];
    }),
  );
}
