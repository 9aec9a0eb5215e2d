import { csv } from './csv/messages';
import type { FileFormat, Reader } from './files/format';
import { headOf, type Input } from './files/input';
import { json, ndjson, pubsub } from './json/messages';
import type { ImportOptions } from './options';
import { raw } from './raw';

/** A new shape of file is a `FileFormat` in a file of its own, and a name here. */
const FORMATS = { ndjson, json, pubsub, csv, raw } satisfies Record<string, FileFormat>;

export type InputFormat = keyof typeof FORMATS;
export const INPUT_FORMATS = Object.keys(FORMATS) as InputFormat[];

/** A file whose format is known. It gives the same messages each time that it is read. */
export interface Source {
  readonly input: Input;
  readonly format: InputFormat;
  readonly read: Reader;
}

async function formatOf(input: Input): Promise<InputFormat> {
  const head = await headOf(input);
  return INPUT_FORMATS.find((name) => FORMATS[name].recognises?.(input.name, head)) ?? 'csv';
}

/** With no `format`, it is told from the file's name and first lines. */
export async function openSource(
  input: Input,
  options: ImportOptions,
  format?: InputFormat,
): Promise<Source> {
  format ??= await formatOf(input);
  const read = await FORMATS[format].open(input, options);
  const given = Object.fromEntries(options.attribute ?? []);
  // The messages made from CSV name their device in the body.
  const device = format !== 'csv' && options.device !== undefined && { deviceId: options.device };
  return {
    input,
    format,
    async *read(notes) {
      for await (const found of read(notes)) {
        yield { ...found, attributes: { ...device, ...found.attributes, ...given } };
      }
    },
  };
}
