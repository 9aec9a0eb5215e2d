import { isRegister } from '#readings';
import { registerFields } from '#rollup';
import { isEqual, isResidue } from '../functions/precision';
import { endPoints } from '../scan/ends';
import type { Query } from '../scan/query';
import { edgeFrom, overlap, widened } from '../scan/range';
import { samplesOf } from '../scan/rows';
import { devicesOf, type Selection } from '../scan/select';
import { type Sum, sumsOf } from './sums';

interface CrossCheck {
  /** The sums that can be billed from as they are. */
  readonly agreed: Sum[];
  /** Devices for which the tier lacks counts, or another tier holds something that it does not. */
  readonly disputed: ReadonlySet<string>;
  /** Devices whose minutes InfluxDB cannot total, as it can neither follow a register nor count points. */
  readonly unread: ReadonlySet<string>;
}

function contradicts({ layout }: Query, theirs: Sum, ours: Sum | undefined): boolean {
  if (!ours || !theirs.counted || samplesOf(theirs.row) > samplesOf(ours.row)) return true;
  // A tier with fewer samples has lost points or began later, and proves nothing.
  if (theirs.mostSamples < samplesOf(ours.row)) return false;
  return layout.aggregates.some((aggregate) => {
    const { int, type, column } = aggregate;
    const cancels = [theirs, ours].every(({ row }) => isResidue(row[column], samplesOf(row)));
    if (isRegister(aggregate) || (cancels && !type)) return false;
    return !isEqual(theirs.row[column], ours.row[column], int);
  });
}

/**
 * Has InfluxDB add up one tier, and keeps the totals that cannot be short. A series with a sample
 * for every minute is whole. Any other may be one whose tier was switched on late or whose minutes
 * are gone, so the other tiers are added up too.
 */
export async function crossCheck(query: Query, selection: Selection): Promise<CrossCheck> {
  const { reader, tier, deviceIds, range } = selection;
  const own = await sumsOf(selection);
  const found = devicesOf(own.values());
  const [disputed, unread, full] = [new Set<string>(), new Set<string>(), new Set(found)];
  const hasRegister = registerFields(query.layout).length > 0;
  for (const { series, row, counted, mostSamples } of own.values()) {
    const lacking = range.to - range.from - samplesOf(row);
    if (lacking !== 0) full.delete(series.deviceId);
    if (!counted || lacking < 0) disputed.add(series.deviceId);
    const countIsExact = lacking === 0 || mostSamples === samplesOf(row);
    if (tier === 0 && (hasRegister || !countIsExact)) unread.add(series.deviceId);
  }
  if (tier > 0) {
    // Rollups made under another TIME_ZONE add up as well, but to another range.
    for (const { series, minute } of await endPoints({ ...selection, deviceIds: found }, 'first')) {
      const start = full.has(series.deviceId) ? range.from : reader.windows[tier].start(minute);
      if (minute !== start) disputed.add(series.deviceId);
    }
  }

  const isOpen = (id: string): boolean => !disputed.has(id) && !unread.has(id);
  for (const other of reader.tiers.filter((one) => one !== tier)) {
    // Two tiers are compared over the whole windows around the range that both still keep.
    const coarser = reader.windows[Math.max(tier, other)];
    const keptFrom = edgeFrom(coarser, Math.max(query.horizons[tier], query.horizons[other]));
    const span = overlap(widened(range, coarser), { from: keptFrom, to: Infinity });
    const fullOnes = { reader, deviceIds: [...full].filter(isOpen), range: overlap(span, range) };
    for (const { series } of await endPoints({ ...fullOnes, tier: other }, 'first')) {
      if (!own.has(series.key)) disputed.add(series.deviceId);
    }
    const rest = deviceIds.filter((id) => isOpen(id) && !full.has(id));
    const shared = { reader, deviceIds: rest, range: span };
    const theirs = await sumsOf({ ...shared, tier: other });
    const sameSpan = span.from === range.from && span.to === range.to;
    const ours = sameSpan || theirs.size === 0 ? own : await sumsOf({ ...shared, tier });
    for (const [key, sum] of theirs) {
      if (contradicts(query, sum, ours.get(key))) disputed.add(sum.series.deviceId);
    }
  }
  const agreed = [...own.values()].filter(({ series }) => isOpen(series.deviceId));
  return { agreed, disputed, unread };
}
