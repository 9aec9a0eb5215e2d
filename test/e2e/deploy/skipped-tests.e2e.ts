import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './deploy-rig';
import { ROOT, tempDir } from '../../support';

/** Runs Jest on one suite, with the reporters that this project uses in CI. */
function jestInCi(suite: string, ...args: string[]) {
  const cwd = tempDir('suite');
  const config = `module.exports = { transform: {}, reporters: require(process.env.CONFIG).reporters }`;
  writeFileSync(join(cwd, 'jest.config.js'), config);
  writeFileSync(join(cwd, 'one.test.js'), suite);
  const env = { CI: 'true', CONFIG: join(ROOT, 'jest.config.js') };
  return run(process.execPath, [require.resolve('jest/bin/jest'), ...args], { cwd, env });
}

describe('in CI', () => {
  test('a skipped suite, a skipped test and a todo fail the run, and are named', async () => {
    const { code, output } = await jestInCi(`
      describe.skip('the page', () => test('loads', () => {}));
      describe.skip('a [InfluxDB lacks charm]', () => test('b', () => {}));
      test.skip('alone', () => {});
      test.todo('later');`);
    expect(code).toBe(1);
    expect(output).toContain(
      '- the page loads\n  - a [InfluxDB lacks charm] b\n  - alone\n  - later',
    );
  });

  test('the listed skips pass, and so do the tests that -t leaves out', async () => {
    const suite = `
      describe.skip("Google's emulator", () => test('chosen', () => {}));
      describe.skip('tokens [InfluxDB lacks buckets]', () => test('chosen', () => {}));
      test('chosen', () => {});
      test('another', () => {});`;
    expect(await jestInCi(suite, '-t', 'chosen')).toEqual({
      code: 0,
      output: expect.stringContaining('3 skipped, 1 passed'),
    });
  });
});
