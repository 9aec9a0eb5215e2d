import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../../test/support';
import type { Workload } from '../workload';

const ROOT = join(__dirname, '../../..');
const START_MS = Date.UTC(2024, 0, 1);

/** Each program reports its own CPU time, of all threads, as its last line of errors. */
const REPORT_CPU = `data:text/javascript,process.on('exit', () => console.error(JSON.stringify(process.cpuUsage())))`;

const PARSER_ALONE = `
  const [path, delimiter] = process.argv.slice(1);
  require('node:fs').createReadStream(path).pipe(require('csv-parse').parse({ delimiter })).resume();`;

interface Shape {
  readonly label: string;
  readonly header: string;
  readonly flags: readonly string[];
  readonly rowOf: (index: number) => string;
}

const isoAt = (minute: number): string => new Date(START_MS + minute * 60_000).toISOString();
const amountOf = (index: number): number => ((index * 7919) % 5000) / 1000;

const SHAPES: readonly Shape[] = [
  {
    label: '1,000 meters, ISO times',
    header: 'deviceId,timestamp,usage',
    flags: [],
    rowOf: (i) => `meter-${i % 1000},${isoAt(Math.floor(i / 1000) * 15)},${amountOf(i)}`,
  },
  {
    label: "One meter, a portal's local times",
    header: 'Date;Time;Register;kWh;Unit;Status',
    flags: ['--device', 'house', '--field', 'usage=kWh'],
    rowOf: (i) =>
      isoAt(i).replace(/(\d+)-(\d+)-(\d+)T(.{5}).*/, '$3.$2.$1;$4;Day;') +
      `${String(amountOf(i)).replace('.', ',')};kWh;Read`,
  },
];

function runNode(args: readonly string[]): { cpuMs: number; stderr: string } {
  const { status, stderr } = spawnSync(process.execPath, ['--import', REPORT_CPU, ...args], {
    cwd: ROOT,
    env: { ...process.env, TIME_ZONE: 'Asia/Tokyo', USAGE_FIELDS: 'usage:sum' },
    stdio: ['ignore', 'ignore', 'pipe'],
    encoding: 'utf8',
  });
  if (status !== 0) throw new Error(stderr);
  const { user, system } = JSON.parse(stderr.trim().split('\n').at(-1) ?? '') as NodeJS.CpuUsage;
  return { cpuMs: (user + system) / 1000, stderr };
}

/** A dry run of `sluice replay` against csv-parse alone on the same file. Both include their start. */
export const replay: Workload = ({ runs, figures }) => {
  const path = join(tempDir('replay'), 'export.csv');
  for (const { label, header, flags, rowOf } of SHAPES) {
    for (const rows of [100_000, 1_000_000]) {
      writeFileSync(path, [header, ...Array.from({ length: rows }, (_, i) => rowOf(i))].join('\n'));
      for (let run = 0; run < runs; run++) {
        const parser = runNode(['-e', PARSER_ALONE, path, header.includes(';') ? ';' : ',']);
        const own = runNode(['dist/apps/cli/src/main.js', 'replay', path, '--dry-run', ...flags]);
        const counted = `${rows.toLocaleString('en')} rows`;
        if (!own.stderr.includes(`with ${counted}`)) throw new Error(own.stderr);
        figures.add(`${label}, ${counted}: CPU`, own.cpuMs / 1000, 's');
        figures.add(`${label}, ${counted}: against the parser`, own.cpuMs / parser.cpuMs, '×', {
          atMost: 3,
        });
      }
    }
  }
  return Promise.resolve();
};
