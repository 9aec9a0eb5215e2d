import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../support';

const { compilerOptions } = JSON.parse(readFileSync(join(ROOT, 'tsconfig.json'), 'utf8')) as {
  compilerOptions: { outDir: string; paths: { '#*': [string] } };
};

// `nest build` puts an alias's path into the built code as it is written, ending and all.
it.each(readdirSync(join(ROOT, 'libs')))('has an alias for %s that Node can load', (lib) => {
  const path = compilerOptions.paths['#*'][0].replace('*', lib);
  expect(existsSync(join(ROOT, compilerOptions.outDir, `${path}.js`))).toBe(true);
});
