/** Running totals and levels, in points, at one moment of the monotonic clock. */
export interface Moment {
  readonly atMs: number;
  readonly pointsIn: number;
  readonly pointsOut: number;
  /** Points a second. */
  readonly limit: number;
  readonly live: number;
  readonly backfill: number;
}

/** Columns of equal length, oldest first. Flows are in points a second. */
export type Columns = Record<
  'ageMs' | 'inflow' | 'outflow' | 'limit' | 'live' | 'backfill',
  number[]
>;

const KEPT_MS = 5 * 60_000;
/** Writes are confirmed in lumps, so the flow of a single step would jitter around the limit. */
const SMOOTHED_STEPS = 2;

/** The last few minutes, so that the charts are not empty when the page opens. */
export class History {
  private readonly moments: Moment[] = [];

  add(moment: Moment): void {
    this.moments.push(moment);
    while (
      this.moments.length > SMOOTHED_STEPS &&
      this.moments[SMOOTHED_STEPS].atMs < moment.atMs - KEPT_MS
    ) {
      this.moments.shift();
    }
  }

  columns(nowMs: number): Columns {
    const columns: Columns = {
      ageMs: [],
      inflow: [],
      outflow: [],
      limit: [],
      live: [],
      backfill: [],
    };
    this.moments.forEach((moment, index) => {
      if (moment.atMs < nowMs - KEPT_MS) return;
      const earlier = this.moments[Math.max(0, index - SMOOTHED_STEPS)];
      const seconds = (moment.atMs - earlier.atMs) / 1000;
      const flow = (points: number): number => points && Math.round((points / seconds) * 100) / 100;
      columns.ageMs.push(Math.round(nowMs - moment.atMs));
      columns.inflow.push(flow(moment.pointsIn - earlier.pointsIn));
      columns.outflow.push(flow(moment.pointsOut - earlier.pointsOut));
      columns.limit.push(moment.limit);
      columns.live.push(moment.live);
      columns.backfill.push(moment.backfill);
    });
    return columns;
  }
}
