import { type Layout, type Series, tagsOf } from '#readings';
import { rounded } from '../functions/precision';
import { isCount, type Row, samplesOf } from '../scan/rows';
import { groupedBy } from '../scan/select';
import { addUp } from './arithmetic';
import { overflowOf, type Total } from './totals';

/** The total of all the series that have the same values for some tags. */
export interface GroupTotal {
  /** A value for each key, or null where the series lack that tag. */
  readonly labels: readonly (string | null)[];
  /** It has the columns of a rollup, and is empty if nothing can be given. */
  readonly row: Row;
  readonly expectedSamples: number;
  /** Each begins with the device that it is about. */
  readonly warnings: readonly string[];
}

interface Group {
  readonly labels: (string | null)[];
  row: Row | undefined;
  expectedSamples: number;
  readonly warnings: string[];
}

/** Adds up series' totals by tag. It holds a row for each group, and none for a series. */
export class Groups {
  private readonly groups = new Map<string, Group>();

  /** `keys` are tag keys, and `device` for the device. */
  constructor(
    private readonly layout: Layout,
    private readonly keys: readonly string[],
  ) {}

  /** Takes in all the totals of one device. */
  add(totals: readonly Total[]): void {
    for (const own of groupedBy(totals, ({ series }) => this.idOf(series)).values()) {
      const group = this.groupOf(own[0].series);
      const rows = own.map(({ row }) => row);
      group.row = this.combine(group.row ? [group.row, ...rows] : rows);
      // Series that follow one another share one quota, and those side by side have one each.
      const quotas = own.reduce((sum, one) => sum + samplesOf(one.row) / one.expectedSamples, 0);
      const largestFirst = own.map((one) => one.expectedSamples).sort((a, b) => b - a);
      for (const due of largestFirst.slice(0, Math.ceil(quotas - 1e-9) || 1))
        group.expectedSamples += due;
      // Both series of a change of tags carry the same warning.
      for (const text of new Set(own.flatMap(({ warnings }) => warnings)))
        this.warn(own[0].series, text);
    }
  }

  warn(series: Series, warning: string): void {
    this.groupOf(series).warnings.push(`${series.deviceId}: ${warning}`);
  }

  /** The groups, in order of their labels. */
  totals(): GroupTotal[] {
    const sorted = [...this.groups].sort(([a], [b]) => (a < b ? -1 : 1));
    return sorted.map(([, { row = [], warnings, ...group }]) => {
      const problem = overflowOf(this.layout, row);
      if (!problem) return { ...group, row: rounded(this.layout, row), warnings };
      const counts = row.map((value, column) => (isCount(this.layout, column) ? value : NaN));
      return { ...group, row: counts, warnings: [problem, ...warnings] };
    });
  }

  private combine(rows: readonly Row[]): Row {
    if (rows.length === 1) return rows[0];
    const total = [...addUp(this.layout, rows)];
    // Totals carry no time, so among several series none is the last.
    for (const { fn, column } of this.layout.aggregates) if (fn === 'last') total[column] = NaN;
    return total;
  }

  private labelsOf({ deviceId, key }: Series): (string | null)[] {
    const tags = new Map(Object.entries(tagsOf(key)));
    return this.keys.map((name) => (name === 'device' ? deviceId : (tags.get(name) ?? null)));
  }

  /** No tag holds a line break, and it sorts before the characters that one can hold. */
  private idOf(series: Series): string {
    return this.labelsOf(series).join('\n');
  }

  private groupOf(series: Series): Group {
    const id = this.idOf(series);
    const group = this.groups.get(id) ?? {
      labels: this.labelsOf(series),
      row: undefined,
      expectedSamples: 0,
      warnings: [],
    };
    this.groups.set(id, group);
    return group;
  }
}
