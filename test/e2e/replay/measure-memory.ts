// Prints how far decoding each of the worst bodies raises a new process's peak resident memory.
// After a build: npx tsx test/e2e/replay/measure-memory.ts [pattern of names]
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../support/files';
import { fieldNames, WORST_BODIES, type WorstBody, worstMessage } from './worst-bodies';

// The peak is read from /proc, because Linux starts a child's maxRSS at its parent's.
const CHILD = `
  const { readFileSync } = require('node:fs');
  const { createDecoder, createLayout, decodeOne } = require('./dist/libs/readings/src');
  const options = JSON.parse(process.argv[1]);
  const { openMapping } = require('./dist/libs/mappings/src');
  const message = { ...options, data: readFileSync(0), publishTimeMs: Date.now() };
  let before;
  const mib = (bytes) => Math.round(bytes / 2 ** 20);
  (async () => {
    const mapper = await openMapping(options.mappingFile, options.fields);
    const decoder = createDecoder(createLayout(options), { ...options, mapper });
    before = process.memoryUsage();
    return decodeOne(decoder, message, Date.now());
  })().then(({ points, heldBytes, faults, runs }) => {
    const peak = /VmHWM:\\s*(\\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1] * 1024;
    gc();
    const held = mib(process.memoryUsage().heapUsed - before.heapUsed);
    console.log('+' + mib(peak - before.rss), 'MiB;', faults[0]?.detail ??
      points + ' points in ' + runs.length + ' runs hold ' + held + ', estimated ' + mib(heldBytes));
  });`;
const NODE_FLAGS = ['--max-old-space-size=512', '--heap-growing-percent=80', '--expose-gc'];

for (const [name, body] of Object.entries<WorstBody>(WORST_BODIES)) {
  if (!new RegExp(process.argv[2] ?? '').test(name)) continue;
  const fields = fieldNames(body.fields).map((field) => ({ name: field, fn: 'sum' }));
  const mappingFile = body.mapping && join(tempDir('mapping'), 'mapping.jsonata');
  if (mappingFile) writeFileSync(mappingFile, body.mapping);
  for (const count of [body.fits, body.tooLarge]) {
    if (count === undefined) continue;
    const { data, attributes } = worstMessage(body, count);
    const options = JSON.stringify({ ...body, fields, attributes, mappingFile });
    const child = spawnSync(process.execPath, [...NODE_FLAGS, '-e', CHILD, options], {
      input: data,
    });
    console.log(`${name} (${count}): ${child.stdout.toString().trim() || 'the process died'}`);
  }
}
