import { lowerBound, numberAt, type Series } from '#readings';
import type { Call, Range } from '#storage';
import { Grid } from '../read/grid';
import { lengthOf } from '../read/range';
import type { Reader } from '../read/reader';
import { devicesOf } from '../read/rows';
import { History } from './history';
import type { Inquiry } from './inquiry';

/** A function of some fields of one tier, which the server works out for each of some adjacent spans. */
interface Measure {
  readonly tier: number | 'journal';
  readonly fn: Call['fn'];
  readonly fields: readonly number[];
  readonly spans: readonly Range[];
}

/** Some devices of one shard that are read together, with what has been read of them so far. */
export class Batch {
  readonly grid: Grid;
  private readonly byDevice: ReadonlyMap<string, History[]>;
  private readonly byKey = new Map<string, History>();

  constructor(
    readonly reader: Reader,
    readonly inquiry: Inquiry,
    readonly deviceIds: readonly string[],
  ) {
    this.grid = inquiry.gridFor(deviceIds);
    this.byDevice = new Map(deviceIds.map((id) => [id, []]));
  }

  /** A series gets its history when it is first met. */
  historyOf(series: Series): History {
    const known = this.byKey.get(series.key);
    if (known) return known;
    const history = new History(this.inquiry, this.grid, series);
    this.byKey.set(series.key, history);
    this.byDevice.get(series.deviceId)?.push(history);
    return history;
  }

  historiesOf(deviceIds = this.deviceIds): History[] {
    return deviceIds.flatMap((id) => this.byDevice.get(id) ?? []);
  }

  /** For each of some series, the values by span and then by field. A span with no points has none. */
  async measure(
    histories: readonly History[],
    { tier, fn, fields, spans }: Measure,
  ): Promise<Map<History, number[][]>> {
    const found = new Map(histories.map((history) => [history, spans.map((): number[] => [])]));
    if (histories.length === 0) return found;
    const [deviceIds, calls] = [devicesOf(histories), fields.map((column) => ({ fn, column }))];
    const edges = [spans[0].from, ...spans.map(({ to }) => to)];
    // One statement takes all the neighbouring spans that have the same length.
    for (const range of new Grid(edges, this.reader.windows, () => 0).tierSpans) {
      const periods = { minutes: range.cellMinutes ?? lengthOf(range), origin: range.from };
      const answers = await this.reader.aggregate({ tier, deviceIds, range }, calls, periods);
      for (const { series, minute, cells } of answers) {
        const values = found.get(this.byKey.get(series.key) as History);
        if (values) values[lowerBound(edges, minute)] = fields.map((_, at) => numberAt(cells, at));
      }
    }
    return found;
  }
}
