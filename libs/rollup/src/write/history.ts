// Keeps the first tier's stored windows from being replaced where they are closed, or were computed
// from minutes that have expired. What cannot be written becomes an event.
import { type Layout, type MeterEvent, numberAt, type Run, type Windows } from '#readings';
import { bookedAt } from '#registers';
import type { Store } from '#storage';
import type { CacheReader } from '../cache/reader';
import { type Findings, foundIn, noteOf } from '../compute/findings';
import { paired, rowsIn } from '../compute/rows';

/** A difference below this share of a value comes from the order in which floats were added. */
const ROUNDING = 1e-9;

export class HistoryGuard {
  /** A window that ends by this minute is closed. */
  closedBefore = -Infinity;

  constructor(
    private readonly layout: Layout,
    private readonly windows: Windows,
    private readonly store: Store,
    private readonly reader: CacheReader,
  ) {}

  /** Gives what may be written of some rollups, and adds to `findings` what may not. */
  async guard(rollups: Run[], findings: Findings): Promise<Run[]> {
    if (findings.oldest.length > 0) await this.judgeOldest(rollups, findings);
    const frozenBefore = Math.max(this.closedBefore, this.store.meaningFrom ?? -Infinity);
    if (frozenBefore === -Infinity) return rollups;
    const openFrom = this.windows.start(frozenBefore);
    const closed: Run[] = [];
    const open = rollups.map((run) => {
      if (!(run.minutes[0] < openFrom)) return run;
      closed.push({ ...run, ...rowsIn(run, { from: -Infinity, to: openFrom }) });
      return { ...run, ...rowsIn(run, { from: openFrom, to: Infinity }) };
    });
    if (closed.length > 0) await this.reportClosed(closed, findings);
    return open;
  }

  /**
   * The step to a register's oldest reading cannot be computed. If its window is stored already, that
   * is never lowered. Otherwise the reading is new, and if the register has older rollups, the rise
   * since then is lost, which is an event.
   */
  private async judgeOldest(rollups: readonly Run[], findings: Findings): Promise<void> {
    const { layout, windows, store } = this;
    const horizon = await store.horizon(0);
    const width = layout.resolutions[1].columns.length;
    const runs = new Map(rollups.map((run) => [run.series.key, run]));
    const spans = findings.oldest.map((oldest) => ({ ...oldest, end: 'last' as const }));
    const own = spans.map((span) => ({ ...span, from: span.start, to: span.start + 1 }));
    const fresh = [];
    for (const [span, stored] of await this.reader.readEnds(1, own)) {
      const value = stored.values.at(0);
      const run = runs.get(span.series.key);
      const row = run?.minutes.indexOf(span.start) ?? -1;
      if (value === undefined || (value === 0 && span.followsZero)) {
        fresh.push({ ...span, from: -Infinity, to: horizon });
      } else if (run && row >= 0) {
        const cell = row * width + span.field;
        const hasGrown = layout.fields[span.field].mode !== 'net' && run.values[cell] > value;
        // InfluxDB keeps the stored value of a column that a point lacks.
        if (!hasGrown) run.values[cell] = NaN;
      }
    }
    for (const [{ series, field, minute }, older] of await this.reader.readEnds(1, fresh)) {
      const to = bookedAt(layout, minute, store.bookingFrom) + 1;
      const events = older.minutes.slice(-1).map((last): MeterEvent => {
        const from = Math.min(windows.start(last), horizon - 1);
        return { kind: 'gap', series, field, minute, from, to, amount: 0, readings: 1 };
      });
      const notes = [...events.map(noteOf), { field, minute, cells: { first: 1 } }];
      findings.found.push({ ...foundIn(series, [minute], events, () => false), notes });
    }
  }

  /** Finds by how much each field of some closed windows differs from what is stored. */
  private async reportClosed(closed: readonly Run[], findings: Findings): Promise<void> {
    const { layout, windows } = this;
    const spans = closed.map((run) => ({
      run,
      series: run.series,
      from: run.minutes[0],
      to: run.minutes[run.minutes.length - 1] + 1,
    }));
    for (const [{ run, ...span }, stored] of await this.reader.readRows(1, spans)) {
      const { series } = run;
      const events: MeterEvent[] = [];
      const judged = new Set<string>();
      for (const [minute, computed, old] of paired(run, stored)) {
        for (const field of layout.fields.keys()) {
          const value = computed ? numberAt(computed, field) : NaN;
          if (Number.isNaN(value)) continue;
          judged.add(`${minute} ${field}`);
          const was = (old && numberAt(old, field)) || 0;
          const [to, amount] = [windows.end(minute), value - was];
          if (Math.abs(amount) > ROUNDING * Math.abs(was))
            events.push({
              kind: 'closed',
              series,
              field,
              minute,
              from: minute,
              to,
              amount,
              readings: 1,
            });
        }
      }
      const isJudged = ({ kind, field, minute }: MeterEvent): boolean =>
        kind === 'closed' && judged.has(`${minute} ${field}`);
      findings.found.push({ ...span, events, isJudged });
    }
  }
}
