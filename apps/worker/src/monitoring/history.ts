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

/** Keeps the last few minutes, so that the charts are not empty when the page opens. */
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
    const shown = this.moments.filter(({ atMs }) => atMs >= nowMs - KEPT_MS);
    const hidden = this.moments.length - shown.length;
    const flowOf = (total: 'pointsIn' | 'pointsOut'): number[] =>
      shown.map((moment, index) => {
        const earlier = this.moments[Math.max(0, hidden + index - SMOOTHED_STEPS)];
        const points = moment[total] - earlier[total];
        const seconds = (moment.atMs - earlier.atMs) / 1000;
        return points && Math.round((points / seconds) * 100) / 100;
      });
    return {
      ageMs: shown.map(({ atMs }) => Math.round(nowMs - atMs)),
      inflow: flowOf('pointsIn'),
      outflow: flowOf('pointsOut'),
      limit: shown.map(({ limit }) => limit),
      live: shown.map(({ live }) => live),
      backfill: shown.map(({ backfill }) => backfill),
    };
  }
}
