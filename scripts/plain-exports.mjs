// The last step of a build. TypeScript compiles each re-export to a getter, which V8 then looks up
// and calls at every use. That takes a twentieth of a worker's CPU, so each library's index is made
// to hand out plain values. No library changes an export after it has loaded.
import { appendFileSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { URL } from 'node:url';

const LINE = '\nmodule.exports = { __esModule: true, ...exports };\n';
const libraries = new URL('../dist/libs/', import.meta.url);

for (const name of readdirSync(libraries)) {
  const index = new URL(`${name}/src/index.js`, libraries);
  if (existsSync(index) && !readFileSync(index, 'utf8').endsWith(LINE)) appendFileSync(index, LINE);
}
