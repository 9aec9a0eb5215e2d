import { closedBeforeOf } from '#config';
import type { Run } from '#readings';
import { twoSeries, Contexts, findPrevious, type Piece, type ShardReader } from '#usage';
import type { Finding } from './findings';
import type { VerifySettings } from './job';
import { RollupCheck } from './rollup-check';

const REMEMBERED_DEVICES = 1000;

/** Runs every check on a piece of whole windows. A new kind of check is called from `inspect`. */
export class Inspector {
  private readonly firstMinutes = new Map<string, number>();
  /** The pieces of a batch share these. A second look names its devices anew, and so reads anew. */
  private readonly contexts = new WeakMap<readonly string[], Contexts>();

  constructor(
    private readonly reader: ShardReader,
    private readonly settings: VerifySettings,
  ) {}

  async inspect(
    deviceIds: readonly string[],
    piece: Piece,
    counts = { points: 0, windows: 0, expiredWindows: 0 },
  ): Promise<Finding[]> {
    const { reader, settings } = this;
    const { layout, windows } = reader;
    // A look within the gap nearly always finds the reading, and opens few of InfluxDB's files.
    await findPrevious(reader, piece);
    const near = { from: piece.from - layout.registerGapMinutes, to: piece.from };
    const { from } = await reader.historyAround(near);
    if (from < near.from) await findPrevious(reader, piece, { range: { from, to: near.from } });
    const contexts = this.contexts.get(deviceIds) ?? new Contexts(reader, deviceIds);
    this.contexts.set(deviceIds, contexts);
    if (windows.length > 1) await contexts.addTo(piece);
    // These are taken after the reads, so that whatever expired during them is behind the horizon.
    const told = await reader.horizons();
    const horizons = told.map((horizon) => horizon ?? -Infinity);
    const closedBefore = closedBeforeOf(settings) ?? -Infinity;
    const findings: Finding[][] = [];
    const minutesByDevice = new Map<string, Run[]>(deviceIds.map((id) => [id, []]));
    for (const stored of piece.series) {
      const { series, tiers } = stored;
      const minutesKeptFrom = told[0] ?? (await this.firstMinute(series.deviceId));
      const rules = { layout, windows, horizons, minutesKeptFrom, closedBefore };
      findings.push(new RollupCheck(rules, stored, counts).findings());
      for (const run of tiers) counts.points += run?.minutes.length ?? 0;
      counts.points += stored.journalMinutes?.minutes.length ?? 0;
      if (tiers[0]) minutesByDevice.get(series.deviceId)?.push(tiers[0]);
    }
    for (const runs of minutesByDevice.values()) {
      findings.push(twoSeries(runs, layout.fields.length, settings.TAG_KEYS));
    }
    return findings.flat();
  }

  /** Where the server does not tell its retention, all before a device's first minute may be gone. */
  private async firstMinute(deviceId: string): Promise<number> {
    const { reader, firstMinutes } = this;
    if (reader.tiers.length === 1) return -Infinity;
    const ever = { from: -Infinity, to: Infinity };
    const first = firstMinutes.get(deviceId) ?? (await reader.firstStored([0], [deviceId], ever));
    if (firstMinutes.size >= REMEMBERED_DEVICES) firstMinutes.clear();
    firstMinutes.set(deviceId, first);
    return first;
  }
}
