/** Runs files through the importer, as `sluice replay` does before it publishes. */
import { createReadStream, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describeNote, type ImportOptions, InputFile, planReplay } from '#import';
import { Zone } from '#readings';

export type Options = ImportOptions;
export type Content = string | Buffer;

export const NOW = Date.parse('2026-07-01T12:00:30Z');
const folder = mkdtempSync(join(tmpdir(), 'sluice-replay-'));
afterAll(() => rmSync(folder, { recursive: true }));

export const sums = (...names: string[]) => names.map((name) => ({ name, fn: 'sum' as const }));

export function saved(name: string, content: Content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

export async function run(files: Record<string, Content>, flags: Partial<Options> = {}) {
  const zone = new Zone('Europe/Paris');
  const badRows: string[] = [];
  const options = {
    zone,
    usageFields: sums('usage'),
    deviceTag: 'device_id',
    jobAttribute: 'sluice-job',
    nowMs: NOW,
    onBadRow: (problem: string) => badRows.push(problem),
    ...flags,
  };
  const inputs = Object.entries(files).map(([name, content]) => {
    const path = saved(name, content);
    return new InputFile(name, () => createReadStream(path), options);
  });
  const checked = await planReplay(inputs, options);
  const messages = [];
  for await (const { message, dueMs } of checked.outgoing(checked.shiftMsAt(NOW))) {
    messages.push({ ...message, dueMs, text: message.data.toString() });
  }
  expect(messages).toHaveLength(checked.messages);
  return {
    messages,
    texts: messages.map((m) => m.text),
    notes: checked.notes.map(describeNote),
    badRows,
  };
}

export async function csv(content: Content, flags: Partial<Options> = {}) {
  const { texts, notes, badRows } = await run({ 'a.csv': content }, flags);
  const bodies = texts.map((text) => JSON.parse(text));
  const rows: [string, string, number][] = bodies.flatMap(({ deviceId, readings }) =>
    readings.map((r: { timestamp: string; usage: number }) => [deviceId, r.timestamp, r.usage]),
  );
  return { bodies, rows, notes, badRows };
}

export const lines = (...texts: string[]) => `${texts.join('\n')}\n`;
export const table = (...rows: string[]) => lines('deviceId;timestamp;usage', ...rows);
