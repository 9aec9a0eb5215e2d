import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Env, ROOT, runSluice, tempDir } from '../../support';

const T = 1_751_328_000;
const cwd = tempDir('mappings');
const shipped = (name: string) => join(ROOT, 'mappings', name);

function file(name: string, content: string | Buffer) {
  writeFileSync(join(cwd, name), content);
  return name;
}

const decode = (MESSAGE_MAPPING_FILE: string, input: string | Buffer, env: Env = {}) =>
  runSluice(['decode', '-', '--attribute', 'deviceId=m'], {
    cwd,
    input,
    env: { MESSAGE_MAPPING_FILE, ...env },
  });

describe('sluice decode', () => {
  test('reads packed binary with the shipped example', async () => {
    const body = Buffer.from(`${T.toString(16)}05dcffff0000`, 'hex');
    const { stdout } = await decode(shipped('packed-binary.mjs'), body, {
      USAGE_FIELDS: 'energy_kwh:sum',
    });
    expect(stdout).toBe(
      `usage_1m,device_id=m energy_kwh=1.5 ${T}\nusage_1m,device_id=m energy_kwh=0 ${T + 120}\n`,
    );
  });

  test('reads protobuf with the shipped example', async () => {
    // The meter "p7" has one sample: the time T, and 300 Wh with no power.
    const body = Buffer.from('0a027037' + '1209' + '0880ca8cc306' + '10ac02', 'hex');
    const env = { USAGE_FIELDS: 'energy_wh:register,power_w:mean' };
    const { stdout } = await decode(shipped('protobuf.mjs'), body, env);
    expect(stdout).toBe(`usage_1m,device_id=p7 energy_wh=300 ${T}\n`);
  });

  test('takes a week of SenML in one pack, with its bases carried throughout', async () => {
    const minutes = Array.from({ length: 7 * 1440 }, (_, minute) => minute);
    const bases = { bn: 'm:', bt: T, bv: 5 };
    const pack = minutes.map((n) => ({ ...(n === 0 && bases), n: 'usage', t: 60 * n, v: n }));
    const { stdout } = await decode(shipped('senml.jsonata'), JSON.stringify(pack));
    expect(stdout).toBe(
      minutes.map((n) => `usage_1m,device_id=m usage=${n + 5} ${T + 60 * n}\n`).join(''),
    );
  });

  test("gives $toMillis no part of the host's zone", async () => {
    const mapping = file('time.jsonata', '{"timestamp": $toMillis(data), "usage": 1}');
    const { stdout } = await decode(mapping, '"2025-07-01T00:00:00"', { TZ: 'Asia/Seoul' });
    expect(stdout).toBe(`usage_1m,device_id=m usage=1 ${T}\n`);
  });

  test.each([
    ['plain.cjs', 'module.exports ='],
    ['compiled.js', 'exports.default ='],
  ])('shows the line of a throw in %s', async (name, exported) => {
    const { code, stderr } = await decode(
      file(name, `${exported} ({ data }) =>\n  data.a.b;`),
      '{}',
    );
    expect(stderr).toContain(
      `mapping-failed: the mapping failed: ${name}, line 2, column 10: TypeError`,
    );
    expect(code).toBe(1);
  });
});

test('sluice plan times the mapping on a sample, and counts it', async () => {
  const MESSAGE_MAPPING_FILE = file(
    'slow.mjs',
    `export default ({ data }) => {
      for (const end = performance.now() + 4; performance.now() < end; );
      return data;
    };`,
  );
  const readings = [T, T + 60].map((timestamp) => ({ timestamp, usage: 1 }));
  const sample = file('sample.json', JSON.stringify({ deviceId: 'm', readings }));
  const args = ['plan', '--meters', '6000', '--recollect', '1d', '--sample', sample, '--json'];
  const plan = JSON.parse((await runSluice(args, { cwd, env: { MESSAGE_MAPPING_FILE } })).stdout);
  expect(plan.mappingMicros).toBeGreaterThanOrEqual(2000);
  expect(plan.workerCores).toBeGreaterThan((100 * plan.mappingMicros) / 1e6);
  expect(plan.recollection.drainMinutes).toBeCloseTo((6000 * 1440 * plan.mappingMicros) / 6e7);
  expect(plan.warnings).toContainEqual(expect.stringContaining('The mapping holds backfill to'));
});
