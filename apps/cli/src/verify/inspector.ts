import { type Layout, MS_PER_MINUTE, type Run, type Windows } from '#readings';
import { windowsOf } from '../walk/layout';
import { findOtherFunctions, type OtherFunctions } from '../walk/other-function';
import type { Range } from '../walk/range';
import { findPrevious, readSeries, type StoredSeries } from '../walk/series';
import type { Walker } from '../walk/walker';
import { Audit, type Rules, type Tally } from './audit';
import { type Finding, isAboutWindow, type Stamp } from './findings';
import { holdBesideOffEdge } from './off-edge';
import { twoSeries } from './two-series';

export interface InspectorOptions {
  readonly closedBefore: number | undefined;
  readonly tagKeys: readonly string[] | undefined;
}

export interface Inspection extends Tally {
  readonly findings: Finding[];
  /** Rows read, at every tier. */
  readonly rows: number;
  readonly series: readonly StoredSeries[];
}

/** Signs that the settings are not those that the rollups were made with. */
export interface Misfits {
  readonly otherFunctions: OtherFunctions;
  /** The off-edge rollups that hold up a repair. */
  readonly offEdge: readonly Stamp[];
}

const REMEMBERED_DEVICES = 1000;

/** Reads some devices of one shard over whole windows, and audits what it finds. */
export class Inspector {
  readonly windows: readonly Windows[];
  private readonly layout: Layout;
  private keepMinutes: (number | undefined)[] | undefined;
  private readonly firstMinutes = new Map<string, number>();

  constructor(
    private readonly walker: Walker,
    private readonly options: InspectorOptions,
  ) {
    this.layout = walker.store.layout;
    this.windows = windowsOf(this.layout);
  }

  async inspect(deviceIds: readonly string[], range: Range): Promise<Inspection> {
    const { layout, walker, windows } = this;
    const all = await readSeries(walker, deviceIds, range);
    const byDevice = new Map<string, Run[]>(deviceIds.map((id) => [id, []]));
    let rows = 0;
    for (const { series, tiers } of all) {
      if (tiers[0]) byDevice.get(series.deviceId)?.push(tiers[0]);
      for (const run of tiers) rows += run?.minutes.length ?? 0;
    }
    if (windows.length > 1) {
      // Within the gap first, which nearly always finds it and opens few of InfluxDB's files.
      const reach = range.from - layout.registerGapMinutes;
      await findPrevious(walker, all, { from: reach, to: range.from });
      await findPrevious(walker, all, { from: -Infinity, to: reach });
    }

    // Worked out after the reads, so that whatever expired during them is behind the horizon.
    const keepMinutes = (this.keepMinutes ??= await walker.keepMinutes());
    const horizons = keepMinutes.map((kept = Infinity) => Date.now() / MS_PER_MINUTE - kept);
    const unknown = windows.length > 1 && keepMinutes[0] === undefined;
    const closedBefore = this.options.closedBefore ?? -Infinity;
    const tally = { windows: 0, expired: 0 };
    const findings: Finding[][] = [];
    for (const stored of all) {
      const minutesKeptFrom = unknown
        ? await this.firstMinute(stored.series.deviceId)
        : horizons[0];
      const rules: Rules = { layout, windows, horizons, minutesKeptFrom, closedBefore };
      findings.push(new Audit(rules, stored, tally).findings());
    }
    for (const runs of byDevice.values()) {
      findings.push(twoSeries(runs, layout.fields.length, this.options.tagKeys));
    }
    return { ...tally, findings: findings.flat(), rows, series: all };
  }

  /** Also holds the findings that lie beside off-edge rollups. */
  async misfits({ findings, series: all }: Inspection, range: Range): Promise<Misfits> {
    const { walker, windows } = this;
    const ofWindows = findings.filter(isAboutWindow);
    const wrong = new Set(
      ofWindows.filter(({ kind }) => kind === 'wrong-values').map(({ series }) => series.key),
    );
    const suspects = all.filter(({ series }) => wrong.has(series.key));
    return {
      otherFunctions: await findOtherFunctions(walker, windows, suspects, range),
      offEdge: await holdBesideOffEdge(walker, windows, all, ofWindows, range),
    };
  }

  /** Where the server does not tell its retention, all before a device's first minute may be gone. */
  private async firstMinute(deviceId: string): Promise<number> {
    const { walker, firstMinutes } = this;
    const ever = { from: -Infinity, to: Infinity };
    const first = firstMinutes.get(deviceId) ?? (await walker.firstStored([0], [deviceId], ever));
    if (firstMinutes.size >= REMEMBERED_DEVICES) firstMinutes.clear();
    firstMinutes.set(deviceId, first);
    return first;
  }
}
