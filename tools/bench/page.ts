import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../test/support';

const PAGE = join(ROOT, 'docs/design/performance.md');
const END = '<!-- end -->';

/** Replaces what stands between `<!-- figures: NAME -->` and the next `<!-- end -->`. */
export function withSection(page: string, name: string, text: string): string {
  const marker = `<!-- figures: ${name} -->`;
  const start = page.indexOf(marker);
  const end = page.indexOf(END, start);
  if (start < 0 || end < 0) throw new Error(`Add ${marker} and ${END} to ${PAGE}`);
  return `${page.slice(0, start)}${marker}\n\n${text}\n\n${page.slice(end)}`;
}

export function rewrite(name: string, text: string): void {
  writeFileSync(PAGE, withSection(readFileSync(PAGE, 'utf8'), name, text));
}

export function rewriteChart(svg: string): void {
  writeFileSync(join(ROOT, 'docs/images/compared.svg'), svg);
}
