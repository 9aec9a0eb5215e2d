// Shares what one series used out among the parts of the range, and the accounts that held its meter.
import { groupedBy } from '#common';
import { MINUTES_PER_DAY } from '#readings';
import type { Row } from '#rollup';
import type { Range } from '#storage';
import type { Evidence } from '../inspect/evidence';
import {
  type Doubt,
  isCircumstance,
  isEvent,
  unheldWarning,
  warningsFor,
} from '../inspect/warnings';
import type { Warning } from '../model/answer';
import type { Part } from '../question/parts';
import { finderOf, lengthOf, overlap, overlaps } from '../read/range';
import { type Adjustment, estimatesOf } from './estimates';
import { cellsWithoutPeak } from './peaks';

/** A meter that has been silent for longer than this, and than the range lasts, is taken to be retired. */
const RETIRED_AFTER_MINUTES = 31 * MINUTES_PER_DAY;

/** What one series used in the spans of one part for which one account held it. */
export interface Share {
  readonly evidence: Evidence;
  readonly account: string | undefined;
  readonly part: Part;
  readonly spans: readonly Range[];
  readonly row: Row | undefined;
  readonly adjustments: readonly Adjustment[];
  /** For each of the inquiry's `usages`, the starts of the series' cells that can hold no peak. */
  readonly ruledOut: readonly ReadonlySet<number>[];
  readonly warnings: readonly Warning[];
}

/** A series with nothing in the range gets a row only if it was asked for, or has lately reported. */
export function isShown(evidence: Evidence, doubts: readonly Doubt[], isNamed: boolean): boolean {
  const { inquiry, history, missing, relations } = evidence;
  const { range } = inquiry;
  if (history.grid.valuesIn(history.cells, [range]).length > 0 || history.refusal) return true;
  // A register that has come back since tells that something was used in the range.
  if (doubts.some((doubt) => isEvent(doubt) && doubt.amount)) return true;
  if (isNamed && (relations.length === 0 || missing.length > 0)) return true;
  const lastHeard = history.last?.to ?? (history.cells.size > 0 ? range.from : -Infinity);
  const isRecent = range.from - lastHeard < Math.max(RETIRED_AFTER_MINUTES, lengthOf(range));
  const hasBegun = history.lifetime.from < range.to;
  return hasBegun && isRecent && doubts.some((doubt) => !isCircumstance(doubt));
}

/** The shares of one series, in the order of the parts. It is alone if its device shows no other. */
export function* sharesOf(
  evidence: Evidence,
  doubts: readonly Doubt[],
  isAlone: boolean,
): Generator<Share> {
  const { inquiry, history } = evidence;
  const { question, range, usages, division } = inquiry;
  const estimates = question.estimate ? estimatesOf(evidence) : undefined;
  const ruledOut = usages.map((usage) => cellsWithoutPeak(evidence, usage));
  const tenancies: (Range & { account?: string })[] = question.accounts?.tenanciesOf(
    history.series.deviceId,
    range,
  ) ?? [range];
  const holders = groupedBy(tenancies, ({ account }) => account);
  const doubtsDuring = finderOf(doubts);
  for (const part of division.parts) {
    const near = doubtsDuring(part.period);
    for (const [account, held] of holders) {
      const spans = part.spans.flatMap((span) =>
        held.filter((one) => overlaps(one, span)).map((one) => overlap(one, span)),
      );
      const row = history.totalOf(spans);
      const adjustments = estimates ? history.grid.valuesIn(estimates, spans).flat() : [];
      const warnings = near.length > 0 ? warningsFor(near, spans) : [];
      // An empty part is left out if another series was in use then, or no account held the meter.
      const isMissed = isAlone || warnings.some((warning) => !isCircumstance(warning));
      const isEmpty = !row && adjustments.length === 0;
      if (spans.length === 0 || (isEmpty && (account === '' || !isMissed))) continue;
      // A vacant meter that stands still leaves nothing unbilled.
      if (account === '' && (adjustments.length > 0 || usages.some(({ column }) => row?.[column])))
        warnings.unshift(unheldWarning(inquiry, spans));
      yield { evidence, account, part, spans, row, adjustments, ruledOut, warnings };
    }
  }
}
