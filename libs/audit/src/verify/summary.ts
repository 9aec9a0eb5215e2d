import type { Layout } from '#readings';
import type { OtherFunctions } from '../functions/other-function';
import { windowsOf } from '../scan/range';
import { type Finding, FINDING_KINDS, isAboutWindow, isDifference, isRepairable } from './findings';
import { deleteStatement, type Stamp } from './off-edge';

/** What a verification has found so far. It keeps counts, as there may be millions of findings. */
export class VerifySummary {
  readonly counts = {
    devices: 0,
    points: 0,
    windows: 0,
    expiredWindows: 0,
    changingWindows: 0,
    misplacedDevices: 0,
    differences: 0,
    repaired: 0,
    closed: 0,
  };
  readonly found = Object.fromEntries(FINDING_KINDS.map((kind) => [kind, 0]));
  readonly otherFunctions: OtherFunctions = new Map();
  repairable = 0;
  private readonly offEdge = new Map<string, Stamp>();

  get remaining(): number {
    return this.counts.differences - this.counts.repaired;
  }

  add(finding: Finding): void {
    this.found[finding.kind]++;
    if (isDifference(finding)) this.counts.differences++;
    if (!isAboutWindow(finding)) return;
    if (finding.kind === 'off-edge') this.addOffEdge(finding);
    if (finding.repaired) this.counts.repaired++;
    if (finding.held === 'closed') this.counts.closed++;
    if (isRepairable(finding)) this.repairable++;
  }

  addOffEdge({ tier, minute }: Stamp): void {
    this.offEdge.set(`${tier} ${minute}`, { tier, minute });
  }

  /** The InfluxQL with which an operator can remove the off-edge rollups. */
  deleteStatements(layout: Layout, only: readonly string[] | undefined): string[] {
    const windows = windowsOf(layout);
    return [...this.offEdge.values()]
      .sort((a, b) => a.tier - b.tier || a.minute - b.minute)
      .map((stamp) => deleteStatement(layout, windows, stamp, only));
  }
}
