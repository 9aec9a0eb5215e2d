import { counted, grouped } from '#common';
import { formatMinute, type Layout, printable } from '#readings';
import { write } from '../output';
import type { Progress } from '../progress';
import { windowsOf } from '../walk/layout';
import { describeOtherFunctions, type OtherFunctions } from '../walk/other-function';
import type { Range } from '../walk/range';
import {
  type Finding,
  FINDING_KINDS,
  type FindingKind,
  isAboutWindow,
  isDifference,
  isRepairable,
  type Stamp,
} from './findings';
import type { Misfits } from './inspector';
import { deleteStatement } from './off-edge';
import { asJson, asLine, KINDS } from './wording';

/** Building a year's rollups finds millions of missing ones. */
const LISTED_PER_KIND = 100;

export interface ReportOptions {
  readonly json?: boolean;
  readonly all?: boolean;
  readonly repair?: boolean;
  readonly yes?: boolean;
  readonly device?: readonly string[];
}

/** Prints findings as they come, and keeps only their counts. */
export class Report {
  readonly totals = {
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
  private readonly found = Object.fromEntries(FINDING_KINDS.map((kind) => [kind, 0])) as Record<
    FindingKind,
    number
  >;
  private repairable = 0;
  private listed = 0;
  private readonly otherFunctions: OtherFunctions = new Map();
  private readonly offEdge = new Map<string, Stamp>();

  constructor(
    private readonly layout: Layout,
    private readonly range: Range,
    private readonly progress: Progress,
    private readonly options: ReportOptions,
  ) {}

  get remaining(): number {
    return this.totals.differences - this.totals.repaired;
  }

  get doubtsFunctions(): boolean {
    return this.otherFunctions.size > 0 && !this.options.yes;
  }

  note({ otherFunctions, offEdge }: Misfits): void {
    for (const [field, fns] of otherFunctions) this.otherFunctions.set(field, fns);
    for (const stamp of offEdge) this.noteOffEdge(stamp);
  }

  async begin(): Promise<void> {
    const [from, to] = this.bounds();
    if (this.options.json) await write(`{"from":"${from}","to":"${to}","findings":[`);
  }

  advance(devicesUnderWay: number): void {
    const { devices, differences } = this.totals;
    this.progress.update(devices + devicesUnderWay, counted(differences, 'difference'));
  }

  async add(findings: readonly Finding[], shard: string): Promise<void> {
    const { layout, totals, options } = this;
    let text = '';
    for (const finding of findings) {
      const nth = ++this.found[finding.kind];
      if (isDifference(finding)) totals.differences++;
      if (isAboutWindow(finding)) {
        if (finding.kind === 'off-edge') this.noteOffEdge(finding);
        if (finding.repaired) totals.repaired++;
        if (finding.held === 'closed') totals.closed++;
        if (isRepairable(finding)) this.repairable++;
      }
      if (options.json) {
        text += `${this.listed++ > 0 ? ',' : ''}\n${JSON.stringify(asJson(layout, finding, shard))}`;
      } else if (options.all || nth <= LISTED_PER_KIND) {
        text += `${asLine(layout, finding)}\n`;
        this.listed++;
      }
    }
    if (text === '') return;
    this.progress.clear();
    await write(text);
  }

  /** Also after a failure, so that the JSON is whole and what was repaired is told. */
  async end(complete: boolean): Promise<void> {
    this.progress.clear();
    if (this.options.json) {
      const summary = {
        complete,
        ...this.totals,
        remaining: this.remaining,
        found: this.found,
        advice: this.advice(),
        deleteStatements: this.deleteStatements(),
      };
      await write(`\n],"summary":${JSON.stringify(summary)}}\n`);
    } else {
      await write(`${this.listed > 0 ? '\n' : ''}${this.summary(complete).join('\n')}\n`);
    }
  }

  private noteOffEdge({ tier, minute }: Stamp): void {
    this.offEdge.set(`${tier} ${minute}`, { tier, minute });
  }

  private deleteStatements(): string[] {
    const windows = windowsOf(this.layout);
    return [...this.offEdge.values()]
      .sort((a, b) => a.tier - b.tier || a.minute - b.minute)
      .map((stamp) => deleteStatement(this.layout, windows, stamp, this.options.device));
  }

  /** What to do about settings that do not fit the rollups. */
  private advice(): string[] {
    const advice: string[] = [];
    if (this.doubtsFunctions) {
      advice.push(
        `${describeOtherFunctions(this.layout, this.otherFunctions)}. Set that or, if the function was changed on purpose, repair with --yes.`,
      );
    }
    if (this.offEdge.size > 0) {
      advice.push(
        'Set TIME_ZONE and ROLLUP_INTERVALS as the off-edge rollups were written. Only if these settings are right, back those rollups up, run the DELETE statements on their database, and repair again.',
      );
    }
    return advice;
  }

  private bounds(): string[] {
    return [this.range.from, this.range.to].map((minute) => formatMinute(minute, this.layout.zone));
  }

  private summary(complete: boolean): string[] {
    const { totals } = this;
    const [from, to] = this.bounds();
    const lines = [
      `Checked ${counted(totals.windows, 'window')} of ${counted(totals.devices, 'device')}, from ${from} to ${to}.`,
    ];
    for (const kind of FINDING_KINDS.filter((name) => this.found[name] > 0)) {
      const { title, advice = '' } = KINDS[kind];
      const cut = !this.options.all && this.found[kind] > LISTED_PER_KIND;
      const note = cut ? ` (${LISTED_PER_KIND} listed; --all lists the rest)` : '';
      lines.push(`${title}: ${grouped(this.found[kind])}${note}. ${advice}`.trim());
    }
    const notes: [number, string][] = [
      [totals.closed, 'Differences before CLOSED_BEFORE, which a repair does not touch'],
      [totals.expiredWindows, 'Windows not checked, as minutes that they need may have expired'],
      [totals.changingWindows, 'Windows not checked, as they were being written'],
      [totals.misplacedDevices, 'Devices passed over on a shard that is not theirs (see reshard)'],
    ];
    for (const [value, note] of notes) if (value > 0) lines.push(`${note}: ${grouped(value)}.`);
    const statements = this.deleteStatements();
    const shown = this.options.all ? statements : statements.slice(0, LISTED_PER_KIND);
    lines.push(...this.advice(), ...shown.map((line) => `  ${printable(line, Infinity)};`));
    if (shown.length < statements.length) lines.push('  (--all lists the rest)');
    return [...lines, this.verdict(complete)];
  }

  private verdict(complete: boolean): string {
    const { differences, repaired } = this.totals;
    const found = counted(differences, 'difference');
    if (!complete)
      return `Stopped before the end, with ${found} found, ${grouped(repaired)} repaired.`;
    if (differences === 0) return 'No differences.';
    if (this.options.repair)
      return `${found}: ${grouped(repaired)} repaired, ${grouped(this.remaining)} left.`;
    return this.repairable > 0
      ? `${found}; --repair mends ${grouped(this.repairable)}.`
      : `${found}.`;
  }
}
