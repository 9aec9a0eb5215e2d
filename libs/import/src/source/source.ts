import { UsageError } from '#common';
import { JOB_TOTAL_ATTRIBUTE } from '#pipeline';
import { MESSAGE_KEYS } from '#readings';
import { csv } from './csv';
import type { FileFormat, Reader } from '../files/format';
import { headOf, type Input } from '../files/input';
import type { Attributes, Recorded } from '../files/message';
import { spooled } from '../files/spool';
import { lineProtocol } from '../influx/line-protocol';
import { json, ndjson, pubsub } from '../json/messages';
import type { ImportOptions } from '../files/options';
import { raw } from './raw';

/** A new shape of file is a `FileFormat` in a file of its own, and a name here. */
const FORMATS = { ndjson, json, pubsub, csv, 'line-protocol': lineProtocol, raw } satisfies Record<
  string,
  FileFormat
>;

export type InputFormat = keyof typeof FORMATS;
export const INPUT_FORMATS = Object.keys(FORMATS) as InputFormat[];

/** The formats whose rows are made into messages. The others hold messages already. */
export const ROW_FORMATS: readonly InputFormat[] = ['csv', 'line-protocol'];

const SPOOLED_TOGETHER = 32;

const OLD_JOB = 'the attributes of an earlier job are left out, since it may have been cancelled';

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

/** Making messages of rows is costly, so later passes get the messages that the first one made. */
function readOnce(read: Reader): Reader {
  let batches: (() => Recorded[])[] | undefined;
  return async function* (notes) {
    if (batches) {
      for (const load of batches) yield* load();
      return;
    }
    batches = [];
    const batch: Recorded[] = [];
    for await (const message of read(notes)) {
      if (batch.push(message) === SPOOLED_TOGETHER) batches.push(spooled(batch.splice(0)));
      yield message;
    }
    batches.push(spooled(batch));
  };
}

/**
 * Gives a recorded message's attributes without those of the job that it was in. That job may have been
 * cancelled since, and a worker would then discard the message unread.
 */
function withoutJob(attributes: Attributes, { jobAttribute }: ImportOptions): Attributes {
  if (!(jobAttribute in attributes || JOB_TOTAL_ATTRIBUTE in attributes)) return attributes;
  const isKept = ([key]: [string, string]): boolean =>
    key !== jobAttribute && key !== JOB_TOTAL_ATTRIBUTE;
  return Object.fromEntries(Object.entries(attributes).filter(isKept));
}

/** With no `format`, the format is told from the file's name and first lines. */
export async function openSource(
  input: Input,
  options: ImportOptions,
  format?: InputFormat,
): Promise<Source> {
  const taken = options.field?.find(([name]) => MESSAGE_KEYS.includes(name));
  if (taken) throw new UsageError(`--field cannot be named ${taken[0]}, a message's own key`);
  format ??= await formatOf(input);
  const reader = await FORMATS[format].open(input, options);
  const read = ROW_FORMATS.includes(format) ? readOnce(reader) : reader;
  const given = Object.fromEntries(options.attribute ?? []);
  // The messages made from rows name their device in the body.
  const device = !ROW_FORMATS.includes(format) &&
    options.device !== undefined && { deviceId: options.device };
  return {
    input,
    format,
    async *read(notes) {
      for await (const found of read(notes)) {
        const own = withoutJob(found.attributes, options);
        if (own !== found.attributes) notes.add(input, found.place, OLD_JOB);
        yield { ...found, attributes: { ...device, ...own, ...given } };
      }
    },
  };
}
