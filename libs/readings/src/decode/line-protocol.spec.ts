import { gzipSync } from 'node:zlib';
import { createDecoder } from './decoder';
import { createLayout } from '../model/layout';
import { type DecoderOptions, FORMAT_ATTRIBUTE } from './message';

const MS = Date.UTC(2026, 6, 1);
const M = MS / 60_000;
const NS = `${MS}000000`;
const LINE = `energy,device_id=m usage=1.5 ${NS}\n`;
const ROWS = [['device_id=m', [M], [1.5]]];

function decode(body: string | Buffer, options: DecoderOptions = {}, attributes = {}) {
  const decoder = createDecoder(createLayout(), { format: 'line-protocol', ...options });
  const decoded = decoder.decode({ data: Buffer.from(body), attributes, publishTimeMs: MS }, MS);
  return {
    ...decoded,
    rows: decoded.runs.map(({ series, minutes, values }) => [series.key, minutes, values]),
    reasons: decoded.faults.map(({ reason }) => reason),
  };
}

const base64 = (text: string) => Buffer.from(text).toString('base64');

it.each([
  ['plain lines', LINE],
  ['base64_data', base64(LINE)],
  ['content_encoding', gzipSync(LINE)],
  ['both', gzipSync(base64(LINE))],
  ['comments, blank lines and CRLF', `# a "note\r\n\r\n  ${LINE.replace('\n', ' \r\n')}#`],
  ['fields that are not stored', `e,device_id=m s="a\\" b,c=\nd\\\\",on=t,usage=1.5,n=7u ${NS}`],
])('reads %s', (_, body) => expect(decode(body)).toMatchObject({ rows: ROWS, faults: [] }));

it.each([
  ['-7i', -7],
  ['7u', 7],
  ['1e-3', 0.001],
  ['"0.5"', 0.5],
])('reads the value %s', (written, value) => {
  expect(decode(LINE.replace('1.5', written)).runs[0].values).toEqual([value]);
});

it('undoes escapes, and sorts the tags', () => {
  const body = `my\\ energy,z\\=1=a\\,b,host=m\\ 1 usage=1 ${NS}`;
  const { runs } = decode(body, { lineDeviceTag: 'host', lineMeasurement: 'my energy' });
  expect(runs[0].series).toEqual({ deviceId: 'm 1', key: 'device_id=m\\ 1,z\\=1=a\\,b' });
});

it("keeps a minute's last nanosecond in that minute", () => {
  expect(decode(LINE.replace(NS, `${MS - 1}999999`)).runs[0].minutes).toEqual([M - 1]);
});

it('passes over other measurements, and skips a message that has nothing else', () => {
  const other = `cpu,host=h idle=99 ${NS}\n`;
  const options = { lineMeasurement: 'energy' };
  expect(decode(other + LINE, options)).toMatchObject({ rows: ROWS, skipped: false, faults: [] });
  expect(decode(other, options)).toMatchObject({ points: 0, skipped: true, faults: [] });
});

it.each([
  ['e,device_id=n usage=1', 'bad-timestamp'],
  [`e,device_id=n usage=true ${NS}`, 'bad-value'],
  [`e,device_id=n other=1 ${NS}`, 'no-fields'],
  [`e,host=n usage=1 ${NS}`, 'bad-device'],
  [`e,device_id=a\\b usage=1 ${NS}`, 'bad-device'],
  [`e,device_id=n,__proto__=x usage=1 ${NS}`, 'bad-tag'],
  [`e,device_id=n,device_id=o usage=1 ${NS}`, 'unreadable'],
  [`e,device_id=n usage= ${NS}`, 'unreadable'],
  [`e,device_id=n usage="1 ${NS}`, 'unreadable'],
  [`e,device_id=n usage=1 ${NS} more`, 'unreadable'],
  ['{"deviceId": "m"}', 'unreadable'],
])('refuses %s alone, by its line number', (bad, reason) => {
  const result = decode(`# first\n${bad}\n${LINE}`);
  expect(result).toMatchObject({ rows: ROWS, reasons: [reason] });
  expect(result.faults[0].detail).toMatch(/^line 2: /);
});

it('takes the id from the attribute when the line has none', () => {
  expect(decode(`e usage=1.5 ${NS}`, {}, { deviceId: 'm' }).rows).toEqual(ROWS);
});

it("reads Sluice's own form when the attribute says so", () => {
  const body = JSON.stringify({ deviceId: 'm', timestamp: MS, usage: 1.5 });
  expect(decode(body, {}, { [FORMAT_ATTRIBUTE]: 'json' }).rows).toEqual(ROWS);
});
