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

  it("takes another program's value of several lines", () => {
    expect(read('KEY="-----\nabc==\n-----"\nESCAPED="a\\nb"\nHTTP_PORT=1')).toEqual({
      values: { KEY: '-----\nabc==\n-----', ESCAPED: 'a\nb', HTTP_PORT: '1' },
      problems: [],
    });
  });

  it('follows dotenv: a # starts a comment, and the last value wins', () => {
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
