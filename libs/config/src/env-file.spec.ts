import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readEnvFile } from './env-file';

const folder = mkdtempSync(join(tmpdir(), 'sluice-env-'));
const path = join(folder, '.env');
afterAll(() => rmSync(folder, { recursive: true }));

function read(content: string | Buffer) {
  writeFileSync(path, content);
  return readEnvFile(path);
}

describe('a .env file', () => {
  it.each([
    ['as it is', 'A=one\nB=two words\n'],
    ['from Windows, with a byte order mark', '\ufeffA=one\r\nB=two words\r\n'],
    ['with bare carriage returns', 'A=one\rB=two words'],
    ['with quotes', `A="one"\nB='two words'`],
    ['with export', 'export A=one\n  export\tB="two words"'],
    ['with spaces round the sign', 'A = one  \nB\t=\t"two words" '],
    ['with comments', `# it's "ours\n\nA=one # see #4\n  \nB="two words"# "quoted"`],
    ['with a name set twice alike', 'A=one\nB=two words\nA="one"'],
    ['with a blank filled in further down', 'A=\nB= # later\nA=one\nB=two words'],
  ])('reads the same %s', (_, content) => {
    expect(read(content)).toEqual({ values: { A: 'one', B: 'two words' }, problems: [] });
  });

  it.each(['HTTP_PORT=1\nHTTP_PORT="1"', 'HTTP_PORT= # later\nHTTP_PORT=1'])(
    'takes a setting that is repeated with no conflict: %j',
    (content) => expect(read(content)).toEqual({ values: { HTTP_PORT: '1' }, problems: [] }),
  );

  it.each([
    [`"a#b"`, 'a#b'],
    ['a=b==', 'a=b=='],
    [`it's`, `it's`],
    [`'say "x"'`, 'say "x"'],
    ['$HOME', '$HOME'],
    [String.raw`C:\new\run`, String.raw`C:\new\run`],
    [String.raw`'C:\new\run'`, String.raw`C:\new\run`],
    [String.raw`"C:\data\"`, 'C:\\data\\'],
  ])('keeps the value %s whole', (written, value) => {
    expect(read(`DEAD_LETTER_DIR=${written}`)).toEqual({
      values: { DEAD_LETTER_DIR: value },
      problems: [],
    });
  });

  it.each([
    ['s3cret', 'write NAME=value'],
    ['INFLUXDB_TOKEN s3cret', 'write NAME=value'],
    ['set INFLUXDB_TOKEN=s3cret', 'write NAME=value'],
    ['INFLUXDB_TOKEN="s3cret', 'not closed'],
    [`INFLUXDB_TOKEN='s3cret"`, 'not closed'],
    ['INFLUXDB_TOKEN=s3cret#1', 'cut at its #'],
    ['INFLUXDB_TOKEN=#s3cret', 'cut at its #'],
    ['INFLUXDB_TOKEN="s3cret"x', 'text after it'],
    [String.raw`INFLUXDB_TOKEN="s3cret\"x"`, 'quote inside'],
    ['INFLUXDB_TOKEN=“s3cret”', 'curly quotes'],
    [String.raw`DEAD_LETTER_DIR="C:\s3cret\new"`, 'single quotes'],
    [String.raw`INFLUXDB_TOKEN_FILE="C:\s3cret\run"`, 'single quotes'],
    ['INFLUXDB_TOKEN=s3cret\nINFLUXDB_TOKEN=other', 'set again further down'],
    ['INFLUXDB_TOKEN=s3cret\nINFLUXDB_TOKEN=', 'set again further down'],
    ['DEAD_LETTER_DIR="C:\\s3cret\\"\n# a disk of 3.5"', 'a quote spans this line'],
  ])('names the line of %s, and shows no value', (line, cause) => {
    const { values, problems } = read(`A=one\r\n\r\n${line}\r\nB="two"\r\n`);
    expect(problems).toEqual([expect.stringContaining(`${path}, line 3: `)]);
    expect(problems[0]).toContain(cause);
    expect(JSON.stringify([problems, Object.values(values)])).not.toContain('s3cret');
    expect(values.B).toBe('two');
  });

  it("takes another program's value of several lines", () => {
    expect(read('KEY="-----\nabc==\n-----"\nESCAPED="a\\nb"\nHTTP_PORT=1')).toEqual({
      values: { KEY: '-----\nabc==\n-----', ESCAPED: 'a\nb', HTTP_PORT: '1' },
      problems: [],
    });
  });

  it('does not let an open quote swallow a setting', () => {
    const { values, problems } = read('OTHER="a\nHTTP_PORT=1\nLAST=b"');
    expect(values.HTTP_PORT).toBe('');
    expect(problems).toEqual([expect.stringMatching(/line 2: HTTP_PORT .* a quote spans/)]);
  });

  it("leaves another program's variables to dotenv", () => {
    expect(read('COLOUR=a#b\nTWICE=1\nTWICE=2')).toEqual({
      values: { COLOUR: 'a', TWICE: '2' },
      problems: [],
    });
  });

  it('asks for UTF-8 when PowerShell has written UTF-16', () => {
    expect(read(Buffer.from('\ufeffA=1', 'utf16le')).problems).toEqual([
      `${path} is not UTF-8 text; save it as UTF-8`,
    ]);
  });

  it('sets nothing when it is missing or a folder', () => {
    mkdirSync(join(folder, 'venv'));
    for (const name of ['missing', 'venv']) {
      expect(readEnvFile(join(folder, name))).toEqual({ values: {}, problems: [] });
    }
  });
});
