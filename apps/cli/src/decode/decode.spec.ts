import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { loadSettings, type SettingName } from '#config';
import { UsageError } from '#common';
import * as command from '../command';
import { decode, type Flags } from './decode';

jest.mock('../command', () => ({ ...jest.requireActual('../command'), settingsFor: jest.fn() }));
// A thread needs the built program, so here the mapping runs on this one.
jest.mock('#mappings', () => {
  const { inProcess, loadMapping, readMappingFile } = jest.requireActual('#mappings');
  const openMapping = async (path?: string) =>
    path && inProcess(await loadMapping(readMappingFile(path), []));
  return { openMapping };
});

const directory = mkdtempSync(join(tmpdir(), 'sluice-decode-'));
afterAll(() => rmSync(directory, { recursive: true }));

const READING = { deviceId: 'm 1', timestamp: '2025-07-01T00:00:30Z', usage: 2 };
const LINE = 'usage_1m,device_id=m\\ 1 usage=2 1751328000\n';

async function run(content: string | Buffer, flags: Flags = {}, env = {}) {
  const file = join(directory, 'message');
  writeFileSync(file, content);
  jest
    .mocked(command.settingsFor<SettingName>)
    .mockImplementation((names) => loadSettings(names, { env, directory }).settings);
  const printed = { out: '', err: '' };
  const spies = [
    jest.spyOn(process.stdout, 'write').mockImplementation((t) => !!(printed.out += String(t))),
    jest.spyOn(console, 'log').mockImplementation((text: string) => (printed.out += text)),
    jest.spyOn(console, 'error').mockImplementation((text: string) => (printed.err += text)),
  ];
  try {
    await decode(file, flags);
    return { ...printed, code: process.exitCode ?? 0 };
  } finally {
    for (const spy of spies) spy.mockRestore();
    process.exitCode = undefined;
  }
}

it('prints the lines that would be written, from a file with a byte order mark', async () => {
  const result = await run(`\ufeff${JSON.stringify(READING)}\r\n`);
  expect(result).toEqual({ out: LINE, err: '1 point in 1 series.', code: 0 });
});

it('prints the good points and the reasons, and fails', async () => {
  const result = await run(JSON.stringify([READING, { ...READING, usage: 'high' }]));
  expect(result).toMatchObject({ out: LINE, code: 1 });
  expect(result.err).toContain('bad-value: reading 2: usage is "high"');
});

it('takes attributes from the command line', async () => {
  const body = gzipSync(JSON.stringify({ ...READING, deviceId: undefined }));
  const attribute = ['content-encoding=gzip', 'deviceId=m 1'];
  expect((await run(body, { attribute })).out).toBe(LINE);
  await expect(run(body, { attribute: ['gzip'] })).rejects.toThrow(UsageError);
});

it("maps a whole Pub/Sub message with its own attributes and time, under the settings' names", async () => {
  const pulled = {
    data: Buffer.from('{"energy_wh":7}').toString('base64'),
    attributes: { deviceId: 'pump', deviceRegistryId: 'north' },
    publishTime: '2025-07-01T00:00:30Z',
  };
  const env = {
    MESSAGE_MAPPING_FILE: join(__dirname, '../../../../mappings/iot-core.jsonata'),
    USAGE_FIELDS: 'energy_wh:register:int,power_w:mean',
    MEASUREMENT_NAMES: '1m=power',
    DEVICE_TAG: 'meter',
    TIME_ZONE: 'Asia/Seoul',
  };
  const { out } = await run(JSON.stringify(pulled), { json: true }, env);
  expect(JSON.parse(out).points).toEqual([
    {
      measurement: 'power',
      tags: { meter: 'pump', registry: 'north' },
      time: '2025-07-01T09:00:00+09:00',
      fields: { energy_wh: 7 },
    },
  ]);
});

it('gives each value its own type in JSON', async () => {
  const body = JSON.stringify({ ...READING, relay: 'on', status: '1' });
  const env = { USAGE_FIELDS: 'usage:sum,relay:last:bool,status:last:text' };
  const { points } = JSON.parse((await run(body, { json: true }, env)).out);
  expect(points[0].fields).toEqual({ usage: 2, relay: true, status: '1' });
});

it('shows each second under JOURNAL=1s', async () => {
  const seconds = Array.from({ length: 60 }, (_, second) => 1_751_328_000 + second);
  const body = JSON.stringify(seconds.map((timestamp) => ({ ...READING, timestamp })));
  const env = { JOURNAL: '1s', TIME_ZONE: 'Asia/Kolkata' };
  expect((await run(body, {}, env)).out).toBe(
    seconds.map((second) => `usage_journal,device_id=m\\ 1 usage=2 ${second}\n`).join(''),
  );
  const { points } = JSON.parse((await run(body, { json: true }, env)).out);
  expect(points.map(({ time }: { time: string }) => Date.parse(time) / 1000)).toEqual(seconds);
});

it('gives a mapping the publish time that the attribute names, and shifts its result', async () => {
  const env = {
    MESSAGE_MAPPING_FILE: join(__dirname, '../../../../mappings/iot-core.jsonata'),
    TIMESTAMP_MARKS: 'end',
  };
  const attribute = ['deviceId=m 1', 'sluice-publish-time=20250701T0531+0530'];
  expect((await run('{"usage":2}', { attribute }, env)).out).toBe(LINE);
});

it('warns of a clock that was never set', async () => {
  const { err, code } = await run(JSON.stringify({ ...READING, timestamp: '2000-01-01T00:07Z' }));
  expect([err, code]).toEqual([expect.stringContaining('clock of "m 1" is likely not set'), 0]);
});

it('says what the development settings leave out', async () => {
  const { err, code } = await run(JSON.stringify(READING), {}, { MAX_READING_AGE: '2d' });
  expect([err, code]).toEqual(['0 points in 0 series, 1 reading past MAX_READING_AGE.', 0]);
});
