export type Target =
  { readonly atMost: number } | { readonly atLeast: number } | { readonly within: number };

/** One row of a table: a quantity, with its value in each run. */
export interface Figure {
  readonly label: string;
  readonly unit: string;
  readonly values: number[];
  readonly target?: Target;
}

/** By nearest rank, so it is always a value that occurred. */
export function percentile(values: readonly number[], percent: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.max(0, Math.ceil((sorted.length * percent) / 100) - 1)];
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

export function meets(value: number, target: Target): boolean {
  if ('atMost' in target) return value <= target.atMost;
  return 'atLeast' in target ? value >= target.atLeast : Math.abs(value) <= target.within;
}

const shown = (value: number): string =>
  value.toLocaleString('en', { maximumSignificantDigits: 3 });

function verdictOf({ values, target }: Figure): string {
  if (!target) return '';
  const verdict = meets(median(values), target) ? 'met' : '**missed**';
  if ('atMost' in target) return `[≤${shown(target.atMost)} ${verdict}]`;
  if ('atLeast' in target) return `[≥${shown(target.atLeast)} ${verdict}]`;
  return `[±${shown(target.within)} ${verdict}]`;
}

/** Gathers the figures of a workload, in the order in which each is first given. */
export class Figures {
  private readonly byLabel = new Map<string, Figure>();

  add(label: string, value: number, unit: string, target?: Target): void {
    const figure = this.byLabel.get(label) ?? { label, unit, values: [], target };
    figure.values.push(value);
    this.byLabel.set(label, figure);
  }

  /** Markdown that also reads well in a terminal. The manual's page has it without the targets. */
  table({ targets = true } = {}): string {
    const rows = [...this.byLabel.values()].map((figure) => {
      const { label, unit, values } = figure;
      const range = `(${shown(Math.min(...values))}–${shown(Math.max(...values))})`;
      const verdict = targets && verdictOf(figure);
      const parts = [shown(median(values)), unit, values.length > 1 && range, verdict];
      return [label, parts.filter(Boolean).join(' ')];
    });
    const head = ['Figure', 'Result'];
    const widths = head.map((title, c) => Math.max(title.length, ...rows.map((r) => r[c].length)));
    return [head, widths.map((width) => '-'.repeat(width)), ...rows]
      .map((row) => `| ${row.map((cell, c) => cell.padEnd(widths[c])).join(' | ')} |`)
      .join('\n');
  }
}
