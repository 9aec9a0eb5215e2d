import { counted, grouped } from '#common';
import type { VerifySummary } from '#maintenance';
import { formatMinute, type Layout, printable } from '#readings';
import { describeOtherFunctions } from '#rollup';
import type { Range } from '#storage';
import type { RangeOptions } from '../range-options';
import { asJson, asLine, type Listed, KINDS } from './wording';

/** Building a year's rollups finds millions of missing ones, which nobody would read. */
const LISTED_PER_KIND = 100;

export interface VerifyOptions extends RangeOptions {
  readonly json?: boolean;
  readonly all?: boolean;
  readonly repair?: boolean;
  readonly yes?: boolean;
  readonly strict?: boolean;
}

/** Words the report as text or JSON, a part at a time, so that findings are printed as they come. */
export class VerifyReport {
  private readonly listed = new Map<string, number>();
  private readonly bounds: string[];

  constructor(
    private readonly layout: Layout,
    { from, to }: Range,
    private readonly summary: VerifySummary,
    private readonly options: VerifyOptions,
  ) {
    this.bounds = [from, to].map((minute) => formatMinute(minute, layout.zone));
  }

  opening(): string {
    const [from, to] = this.bounds;
    return this.options.json ? `{"from":"${from}","to":"${to}","findings":[` : '';
  }

  list(findings: readonly Listed[], shard: string): string {
    const { layout, listed, options } = this;
    let text = '';
    for (const finding of findings) {
      const comma = listed.size > 0 ? ',' : '';
      const nth = (listed.get(finding.kind) ?? 0) + 1;
      listed.set(finding.kind, nth);
      if (options.json) text += `${comma}\n${JSON.stringify(asJson(layout, finding, shard))}`;
      else if (options.all || nth <= LISTED_PER_KIND) text += `${asLine(layout, finding)}\n`;
    }
    return text;
  }

  closing(complete: boolean): string {
    const { layout, summary, options } = this;
    const { counts, remaining, found, otherFunctions } = summary;
    const deleteStatements = [...summary.deleteStatements];
    const advice = [
      otherFunctions.size > 0 &&
        !options.yes &&
        `${describeOtherFunctions(layout, otherFunctions)}. Set that or, if the function was changed on purpose, run \`sluice migrate\` or repair with --yes.`,
      deleteStatements.length > 0 &&
        'Set TIME_ZONE and ROLLUP_INTERVALS as the off-edge rollups were written. Only if these settings are right, back those rollups up, run the DELETE statements on their database, and repair again.',
    ].filter((sentence) => sentence !== false);
    if (options.json) {
      const zeros = Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, 0]));
      const fields = {
        complete,
        ...counts,
        remaining,
        found: { ...zeros, ...found },
        advice,
        deleteStatements,
      };
      return `\n],"summary":${JSON.stringify(fields)}}\n`;
    }
    const shown = options.all ? deleteStatements : deleteStatements.slice(0, LISTED_PER_KIND);
    const lines = [...this.countLines(), ...advice];
    for (const statement of shown) lines.push(`  ${printable(statement, Infinity)};`);
    if (shown.length < deleteStatements.length) lines.push('  (--all lists the rest)');
    return `${this.listed.size > 0 ? '\n' : ''}${lines.join('\n')}\n${this.verdict(complete)}\n`;
  }

  private countLines(): string[] {
    const { counts, found } = this.summary;
    const [from, to] = this.bounds;
    const checked = `${counted(counts.windows, 'window')} of ${counted(counts.devices, 'device')}`;
    const lines = [`Checked ${checked}, from ${from} to ${to}.`];
    const kinds = new Set([...Object.keys(KINDS), ...Object.keys(found)]);
    for (const kind of [...kinds].filter((name) => found[name] > 0)) {
      const { title, advice = '' } = KINDS[kind] ?? { title: `Events of the kind ${kind}` };
      const cut = !this.options.all && found[kind] > LISTED_PER_KIND;
      const note = cut ? ` (${LISTED_PER_KIND} listed; --all lists the rest)` : '';
      lines.push(`${title}: ${grouped(found[kind])}${note}. ${advice}`.trim());
    }
    const notes: [number, string][] = [
      [counts.closed, 'Differences before CLOSED_BEFORE, which a repair does not touch'],
      [
        counts.expiredWindows,
        'Windows not checked, as minutes that they need may have expired or a migration left them',
      ],
      [counts.changingWindows, 'Windows not checked, as they were being written'],
      [counts.misplacedDevices, 'Devices passed over on a shard that is not theirs (see reshard)'],
    ];
    for (const [value, note] of notes) if (value > 0) lines.push(`${note}: ${grouped(value)}.`);
    return lines;
  }

  private verdict(complete: boolean): string {
    const { counts, remaining, repairable } = this.summary;
    const found = counted(counts.differences, 'difference');
    const repaired = `${grouped(counts.repaired)} repaired`;
    if (!complete) return `Stopped before the end, with ${found} found, ${repaired}.`;
    const events = `${counted(counts.events, 'event')} may make a total wrong.`;
    if (counts.differences === 0)
      return counts.events > 0 ? `The rollups are right, but ${events}` : 'No differences.';
    const mends = repairable > 0 ? `; --repair mends ${grouped(repairable)}` : '';
    const outcome = this.options.repair ? `: ${repaired}, ${grouped(remaining)} left` : mends;
    return `${found}${outcome}.${counts.events > 0 ? ` ${events}` : ''}`;
  }
}
