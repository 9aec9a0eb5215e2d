import { type Finding, isRepairable, type OtherFunctions } from '#rollup';
import type { Doubt } from '#usage';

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
  /** How many there are of each kind of difference or doubt. */
  readonly found: Record<string, number> = {};
  readonly otherFunctions: OtherFunctions = new Map();
  /** The statements with which an operator can delete the off-edge rollups. */
  readonly deleteStatements = new Set<string>();
  repairable = 0;

  get remaining(): number {
    return this.counts.differences - this.counts.repaired;
  }

  addDifference(difference: Finding): void {
    this.count(difference.kind);
    this.counts.differences++;
    if (difference.repaired) this.counts.repaired++;
    if (difference.held === 'closed') this.counts.closed++;
    if (isRepairable(difference)) this.repairable++;
  }

  addDoubt({ kind }: Doubt, isDifference: boolean): void {
    this.count(kind);
    this.counts[isDifference ? 'differences' : 'events']++;
  }

  private count(kind: string): void {
    this.found[kind] = (this.found[kind] || 0) + 1;
  }
}
