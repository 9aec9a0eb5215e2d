import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { InputError } from '#common';
import {
  createDecoder,
  createLayout,
  decodeOne,
  type Decoder,
  type Field,
  FORMAT_ATTRIBUTE,
  formatMinute,
  Zone,
} from '#readings';
import { inProcess } from './apply';
import { compileJsonata } from './jsonata';

const NOW_MS = Date.UTC(2026, 6, 1, 12);

function decoderOf(source: string, layout = createLayout()) {
  const mapping = compileJsonata(
    { path: '/m.jsonata', source },
    layout.fields.map(({ name }) => name),
  );
  return createDecoder(layout, { mapper: inProcess(mapping) });
}

const run = (decoder: Decoder, body: string | Buffer, attributes = {}) =>
  decodeOne(decoder, { data: Buffer.from(body), attributes, publishTimeMs: NOW_MS }, NOW_MS);

describe('a mapping', () => {
  const SIMPLE = '{"deviceId": attributes.id, "timestamp": publishTime, "usage": data.v}';
  const ID = { id: 'm' };
  const RUNS = [{ series: { deviceId: 'm' }, minutes: [NOW_MS / 60_000], values: [2] }];

  it('sees the unzipped body, the attributes and the publish time', async () => {
    const attributes = { ...ID, 'content-encoding': 'gzip' };
    const { runs } = await run(decoderOf(SIMPLE), gzipSync('{"v":2}'), attributes);
    expect(runs).toMatchObject(RUNS);
  });

  it('is absent when unset', () => expect(createDecoder(createLayout()).reshape).toBeUndefined());

  it.each(['data.missing', 'null'])('skips the message when it yields %s', async (mapping) => {
    expect(await run(decoderOf(mapping), '{}')).toMatchObject({ skipped: true, faults: [] });
  });

  it("leaves alone a body marked as Sluice's own form", async () => {
    const body = JSON.stringify({ deviceId: 'm', timestamp: NOW_MS, usage: 2 });
    const { runs } = await run(decoderOf(SIMPLE), body, { [FORMAT_ATTRIBUTE]: 'json' });
    expect(runs).toMatchObject(RUNS);
  });

  it('that does not compile is refused at once, with the place and the cause', () => {
    expect(() => decoderOf('{\n  "a": 1 2\n}')).toThrow(InputError);
    expect(() => decoderOf('{\n  "a": 1 2\n}')).toThrow(/line 2, column 10: Expected "}"/);
  });

  it.each([
    ['an overflowing value', SIMPLE, '{"v":1e999}', 'bad-value', 'Infinity'],
    ['a body that is not JSON', SIMPLE, 'Online', 'unreadable', 'not JSON'],
    ['a deep body', SIMPLE, '['.repeat(65) + ']'.repeat(65), 'over-limit', 'nested'],
    [
      'a long string to split',
      '$split(data, "")',
      `"${'x'.repeat(2 ** 19)}"`,
      'over-limit',
      'may split',
    ],
    [
      'a result of long keys',
      '[1..100].$$.data',
      `{"${'k'.repeat(2 ** 19)}":1}`,
      'over-limit',
      'result',
    ],
    ['a type error', 'data.v + 1', '{"v":"x"}', 'mapping-failed', 'line 1, column 8'],
    ['a bad time', '1 + $toMillis(data)', '"noon"', 'mapping-failed', 'column 14: The argument'],
    ['endless recursion', '($f := function() { 1 + $f() }; $f())', '{}', 'mapping-failed', ''],
    ['a huge range', '[1..9000000]', '{}', 'mapping-failed', 'sequence length'],
    ['a function as its result', 'function() { 1 }', '{}', 'mapping-failed', 'failed'],
  ])('gives a reason for %s', async (_, mapping, body, reason, why) => {
    const { faults } = await run(decoderOf(mapping), body, ID);
    const deviceId = reason === 'bad-value' ? 'm' : undefined;
    expect(faults).toEqual([{ reason, deviceId, detail: expect.stringContaining(why) }]);
  });

  it.each([
    ['"2026-07-01T03:00:00"', '2026-07-01T03:00:00Z'],
    ['"2026-07-01T03:00:00.5"', '2026-07-01T03:00:00.500Z'],
    ['"2026-07-01T03:00:00+09:00"', '2026-06-30T18:00:00Z'],
    ['"2026-07-01"', '2026-07-01T00:00:00Z'],
    ['"1.7.2026 03", "[D].[M].[Y] [H]"', '2026-07-01T03:00:00Z'],
  ])('reads $toMillis(%s) as %s', async (args, time) => {
    const mapping = `{"deviceId": "m", "timestamp": publishTime, "usage": $toMillis(${args})}`;
    expect((await run(decoderOf(mapping), '{}')).runs[0].values).toEqual([Date.parse(time)]);
  });

  it('leaves nothing running once a part of it has failed', async () => {
    const decoder = decoderOf('($f := function() { $f() }; {"a": $f(), "b": $error("no")})');
    expect((await run(decoder, '{}')).faults[0].detail).toMatch(/: no$/);
    // A loop that ran on would never let this timer fire.
    await new Promise((resolve) => setImmediate(resolve));
  });
});

describe('the shipped mappings', () => {
  const folder = join(__dirname, '../../../mappings');
  const names = readdirSync(folder).filter((name) => name.endsWith('.jsonata'));

  describe.each(names)('%s', (name) => {
    const mapping = readFileSync(join(folder, name), 'utf8');
    const casesFile = join(folder, 'cases', name.replace('.jsonata', '.json'));
    const cases: {
      name: string;
      fields?: string;
      attributes?: object;
      data: unknown;
      expected: string[];
    }[] = JSON.parse(readFileSync(casesFile, 'utf8'));

    // Unless a case has its own, the fields are those that the mapping's comment recommends.
    async function outcome(data: unknown, attributes = {}, written?: string) {
      const fields = (written ?? /USAGE_FIELDS=(\S+)/.exec(mapping)![1]).split(',').map((pair) => {
        const [field, fn] = pair.split(':');
        return { name: field, fn, int: false } as Field;
      });
      const layout = createLayout({ fields, zone: new Zone('Europe/Paris') });
      const decoder = decoderOf(mapping, layout);
      const { runs, skipped, faults } = await run(decoder, JSON.stringify(data), attributes);
      const points = runs.flatMap(({ series, minutes, values }) =>
        minutes.map((minute, row) => {
          const pairs = fields.map((f, i) => `${f.name}=${values[row * fields.length + i]}`);
          const present = pairs.filter((pair) => !pair.endsWith('=NaN')).join();
          return `${series.key} ${present} ${formatMinute(minute)}`;
        }),
      );
      return [...points, ...(skipped ? ['skipped'] : []), ...faults.map(({ reason }) => reason)];
    }

    it.each(cases)('$name', async ({ data, attributes, fields, expected }) => {
      expect(await outcome(data, attributes, fields)).toEqual(expected);
    });

    it.each([[{ unrelated: 1 }], [[{ unrelated: 1 }]], [7]])(
      'refuses %j, where skipping would lose it',
      async (data) => {
        expect(await outcome(data, cases[0].attributes)).toEqual([
          expect.stringMatching(/^(mapping-failed|no-fields|bad-\w+)$/),
        ]);
      },
    );
  });
});
