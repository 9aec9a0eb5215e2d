// The windows that a deleted span cuts through, and those whose register steps began inside it.
import { SluiceError } from '#common';
import { layoutOf } from '#config';
import type { PointSelection } from '#influx';
import { formatMinute } from '#readings';
import { registerFields } from '#rollup';
import {
  describeOtherFunctions,
  type Range,
  widened,
  windowsOf,
  type ShardReader,
  withShards,
} from '#usage';
import { isAboutWindow, type WindowFinding } from '../verify/findings';
import type { VerifySettings } from '../verify/job';
import { VerifySummary } from '../verify/summary';
import { Verifier } from '../verify/verifier';

function rangesAround({ from, to }: Range, settings: VerifySettings): Range[] {
  const layout = layoutOf(settings);
  const coarsest = windowsOf(layout)[layout.resolutions.length - 1];
  // An excursion may begin a gap before a reading that it is judged by, and end a gap after it.
  const reach = registerFields(layout).length > 0 ? 2 * layout.registerGapMinutes : 0;
  const head = widened({ from: from - reach, to: from + 1 }, coarsest);
  const tail = widened({ from: to - 1, to: to + reach }, coarsest);
  return head.to < tail.from ? [head, tail] : [{ from: head.from, to: tail.to }];
}

/** Verifies the rollups around both ends of a span. Gives the windows that still differ. */
export async function verifyEdges(
  selection: PointSelection,
  settings: VerifySettings,
  { repair }: { repair: boolean },
): Promise<{ summary: VerifySummary; differing: WindowFinding[] }> {
  const summary = new VerifySummary();
  const differing: WindowFinding[] = [];
  for (const range of rangesAround(selection, settings)) {
    // Each repair counts its marks from one, so it needs a store with a writer id of its own.
    await withShards(settings, async (readers) => {
      for (const reader of readers) {
        await new Verifier(reader, {
          // No worker will build the deleted windows again, so there is none to wait for.
          settings: { ...settings, ROLLUP_FLUSH_INTERVAL_MS: 0 },
          range,
          only: selection.deviceIds,
          repair,
          trustFunctions: true,
          summary,
          onProgress: () => undefined,
          onFindings: (findings) => {
            differing.push(...findings.filter(isAboutWindow).filter(({ repaired }) => !repaired));
            return Promise.resolve();
          },
        }).verify();
      }
    });
  }
  return { summary, differing };
}

/** Throws if the rollups at a span's edges could be deleted, but not built again. */
export async function checkEdges(
  readers: readonly ShardReader[],
  selection: PointSelection,
  settings: VerifySettings,
): Promise<void> {
  const { layout, windows } = readers[0];
  if (windows.length === 1) return;
  const cut = [selection.from, selection.to].filter((edge) => windows[1].start(edge) !== edge);
  for (const reader of readers.filter((one) => selection.deviceIds.some((id) => one.owns(id)))) {
    const [told] = await reader.horizons();
    const ever = { from: -Infinity, to: Infinity };
    const horizon = told ?? (await reader.firstStored([0], selection.deviceIds, ever));
    const edge = cut.find((minute) => windows[1].start(minute) < horizon);
    if (edge === undefined) continue;
    const { from, to } = widened(selection, windows[1]);
    throw new SluiceError(
      'bad-input',
      `The minutes around ${formatMinute(edge, layout.zone)} have expired, so their ${layout.resolutions[1].name} rollup cannot be split. Delete whole windows, with --from ${formatMinute(from, layout.zone)} --to ${formatMinute(to, layout.zone)}`,
    );
  }
  const { summary } = await verifyEdges(selection, settings, { repair: false });
  const problem =
    summary.otherFunctions.size > 0
      ? describeOtherFunctions(layout, summary.otherFunctions)
      : summary.offEdge.size > 0 &&
        'Some rollups there are not stamped with the start of a window. Check TIME_ZONE, and run `sluice verify`';
  if (problem) {
    throw new SluiceError(
      'bad-settings',
      `The windows at the span's edges could not be built again. ${problem}`,
    );
  }
}
