import { Writable } from 'node:stream';
import { asText, Table } from './table';

it.each([
  ...['=1+1', '+49', '-2+3', '@SUM(A1)', '\t=1', ' x', "'x", '#N/A', '＝1'],
  ...['007', '541448820000123456', '123456789012', '1E5', '1.10', '1-2', '3/4', '10:30', '5%'],
  ...['MAR1', '1-Sep', 'TRUE'],
])('keeps a spreadsheet from running or converting %j', (text) => {
  expect(asText(text)).toBe(`="${text}"`);
});

it.each(['meter-1', '42', '0', '서울', '1st floor', 'market1', 'May', '3f2a-11'])(
  'leaves %j as it is',
  (text) => expect(asText(text)).toBe(text),
);

it('lets no quote end the text, and keeps each string within the length that Excel reads', () => {
  expect(asText('="&A1&"')).toBe('="=""&A1&"""');
  expect(asText('1'.repeat(256))).toMatch(/^="1{120}"&"1{120}"&"1{16}"$/);
});

it('takes no more rows while its reader is not reading', async () => {
  let taken = 0;
  let reading = false;
  const held: (() => void)[] = [];
  const out = new Writable({
    highWaterMark: 1,
    write: (_chunk, _encoding, done) => (reading ? done() : void held.push(done)),
  });
  function* rows() {
    while (taken < 10_000) yield [taken++];
  }
  const writing = new Table(['n'], 'csv', out).write(rows());
  while (out.listenerCount('drain') === 0) await new Promise(setImmediate);
  await new Promise(setImmediate);
  expect(taken).toBeLessThan(1010);
  reading = true;
  held[0]();
  await writing;
  expect(taken).toBe(10_000);
});
