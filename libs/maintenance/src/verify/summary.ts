import type { OtherFunctions } from '#usage';
import {
  type Finding,
  FINDING_KINDS,
  isAboutWindow,
  isDifference,
  isEvent,
  isRepairable,
} from './findings';
import type { Stamp } from './off-edge';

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
    events: 0,
  };
  readonly found = Object.fromEntries(FINDING_KINDS.map((kind) => [kind, 0]));
  readonly otherFunctions: OtherFunctions = new Map();
  /** The off-edge rollups, by the statement with which an operator can delete them. */
  readonly offEdge = new Map<string, Stamp>();
  repairable = 0;

  get remaining(): number {
    return this.counts.differences - this.counts.repaired;
  }

  get deleteStatements(): string[] {
    const sorted = [...this.offEdge].sort(([, a], [, b]) => a.tier - b.tier || a.minute - b.minute);
    return sorted.map(([statement]) => statement);
  }

  add(finding: Finding): void {
    this.found[finding.kind]++;
    if (isDifference(finding)) this.counts.differences++;
    if (isEvent(finding)) this.counts.events++;
    if (!isAboutWindow(finding)) return;
    if (finding.repaired) this.counts.repaired++;
    if (finding.held === 'closed') this.counts.closed++;
    if (isRepairable(finding)) this.repairable++;
  }
}
