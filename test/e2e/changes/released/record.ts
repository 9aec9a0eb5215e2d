// Records what a release stores, as README.md describes: tsx record.ts RELEASE CHECKOUT
import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Rig } from '../../../support';

const [release, checkout] = process.argv.slice(2);
const MIDNIGHT = Date.UTC(2026, 6, 1) / 1000;

/** Readings twelve hours apart, from midnight on 1 July 2026 to midnight on the 5th. */
const meter = (deviceId: string, field: string, values: number[]) => ({
  deviceId,
  readings: values.map((value, n) => ({ timestamp: MIDNIGHT + n * 43_200, [field]: value })),
});
const REGISTERS = [
  meter('steady', 'energy', [1000, 1001, 1003, 1007, 1015, 1031, 1063, 1127, 1255]),
  meter('dip', 'energy', [500, 100, 502, 503, 504, 505, 506, 100, 508]),
  meter('swap', 'energy', [9000, 9001, 9002, 4000, 4001, 4002, 4003, 4004, 4005]),
];
const SUMS = [
  meter('sums', 'usage', [1, 2, 3, 4, 5, 6, 7, 8, 9]),
  { deviceId: 'sums', timestamp: MIDNIGHT + 43_200, usage: 20 },
];
const SECONDS = [10, 40].map((second) => ({
  deviceId: 'seconds',
  timestamp: MIDNIGHT + second,
  usage: second,
}));
const BAD = { deviceId: 'late', timestamp: MIDNIGHT, tags: { site: ['a'] }, usage: 1, energy: 1 };

const RECORDINGS: Record<string, Record<string, [Record<string, string>, unknown[]]>> = {
  '63848f5': {
    sums: [{}, [...SUMS, BAD]],
    counter: [{ USAGE_FIELDS: 'energy:counter' }, REGISTERS],
  },
  bbaf715: {
    sums: [{}, [...SUMS, BAD]],
    seconds: [{ JOURNAL: '1s' }, [...SUMS, ...SECONDS]],
    counter: [{ USAGE_FIELDS: 'energy:counter' }, REGISTERS],
    register: [
      { USAGE_FIELDS: 'energy:register,usage:sum', JOURNAL: '1m' },
      [...REGISTERS, ...SUMS],
    ],
  },
};

/** Every point of a database as line protocol, with its time in nanoseconds. */
async function linesOf(rig: Rig): Promise<string[]> {
  const lines: string[] = [];
  for (const { name } of await rig.query('SHOW MEASUREMENTS')) {
    const keys = await rig.query(`SHOW FIELD KEYS FROM "${String(name)}"`);
    const integers = keys.filter((key) => key.fieldType === 'integer').map((key) => key.fieldKey);
    const q = `SELECT * FROM "${String(name)}" GROUP BY *`;
    const search = new URLSearchParams({ db: rig.database, epoch: 'ns', q }).toString();
    const text = await (await fetch(`${rig.influx.url}/query?${search}`)).text();
    const { results } = JSON.parse(text.replace(/\[(\d{19})/g, '["$1"'));
    for (const { tags = {}, columns, values } of results[0].series) {
      const key = [name, ...Object.entries(tags).map((tag) => tag.join('='))].join();
      for (const [time, ...cells] of values as [string, ...unknown[]][]) {
        const fields = cells.flatMap((cell, at) => {
          const suffix = integers.includes(columns[at + 1]) ? 'i' : '';
          return cell === null ? [] : `${columns[at + 1]}=${JSON.stringify(cell)}${suffix}`;
        });
        lines.push(`${key} ${fields.join()} ${time}\n`);
      }
    }
  }
  return lines;
}

async function record() {
  const folder = join(__dirname, release);
  mkdirSync(folder, { recursive: true });
  for (const [name, [env, messages]] of Object.entries(RECORDINGS[release])) {
    const rig = await Rig.start({ env: { ROLLUP_INTERVALS: '5m,1d', ...env } });
    const worker = await rig.startWorker(
      {},
      { program: join(checkout, 'dist/apps/worker/src/main.js') },
    );
    for (const message of messages) {
      await rig.publish(message);
      await rig.allAcked();
    }
    await worker.stop();
    writeFileSync(join(folder, `${name}.txt`), (await linesOf(rig)).join(''));
    if (name === 'sums') {
      const letters = join(rig.cwd, 'dead-letters');
      for (const file of readdirSync(letters))
        cpSync(join(letters, file), join(folder, 'letters', file));
    }
    await rig.stop();
  }
}

void record();
