import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from './support/files';

const textOf = (file: string) => readFileSync(join(ROOT, file), 'utf8');
const proseOf = (page: string) => textOf(page).replace(/^```[^]*?^```$/gm, '');
const matchesOf = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, m]) => m);

const files = execFileSync('git', ['ls-files', '--cached', '--others', '--exclude-standard'], {
  cwd: ROOT,
  encoding: 'utf8',
})
  .split('\n')
  .filter((file) => file && file !== 'node_modules' && existsSync(join(ROOT, file)));
const pages = files.filter((file) => /^(docs\/.*|[A-Z]+)\.md$/.test(file));

/** The anchors that GitHub gives to a page's headings. */
function anchorsOf(page: string): string[] {
  return matchesOf(proseOf(page), /^#+ (.*)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w\- ]/g, '')
      .replaceAll(' ', '-'),
  );
}

/** `target` is a path from the root, with or without an anchor. */
function resolves(target: string): boolean {
  const [path, anchor] = target.split('#');
  return existsSync(join(ROOT, path)) && (!anchor || anchorsOf(path).includes(anchor));
}

function linksOf(page: string): string[] {
  return matchesOf(proseOf(page), /\]\(((?!https?:)[^)]+)\)/g).map((link) =>
    link.startsWith('#') ? page + link : join(dirname(page), link),
  );
}

const broken = (sources: string[], targetsOf: (file: string) => string[]) =>
  sources.flatMap((file) =>
    targetsOf(file)
      .filter((target) => !resolves(target))
      .map((target) => `${file}: ${target}`),
  );

it('finds the page and the heading of every link in the manual', () => {
  expect(pages).toContain('README.md');
  expect(broken(pages, linksOf)).toEqual([]);
});

it('finds every source file that the manual names', () => {
  const named = /`((?:apps|libs|test|tools|scripts|deploy|examples)\/[\w./-]+)`/g;
  expect(broken(pages, (page) => matchesOf(proseOf(page), named))).toEqual([]);
});

it('finds every page that the source, the messages and the deployment files name', () => {
  const sources = files.filter((file) => !pages.includes(file) && !/\.(png|gz)$/.test(file));
  const named = /\b(docs\/[\w/-]+\.(?:md|yaml|svg|png)(?:#[\w-]+)?)/g;
  expect(broken(sources, (file) => matchesOf(textOf(file), named))).toEqual([]);
});

it('lists every page in the contents', () => {
  const listed = ['docs/README.md', ...linksOf('docs/README.md')];
  expect(pages.filter((page) => page.startsWith('docs/') && !listed.includes(page))).toEqual([]);
});
