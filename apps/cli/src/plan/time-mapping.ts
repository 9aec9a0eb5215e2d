import { InputError, UsageError } from '#common';
import { LAYOUT_SETTINGS, MESSAGE_SETTINGS } from '#config';
import { messageOfFile } from '#import';
import { decodeOne, type Mapper, type RawMessage } from '#readings';
import { settingsFor } from '../command';
import { attributeOf } from '../decode/decode';
import { openDecoder } from '../decode/open-decoder';

const ROUNDS = 5;
const ROUND_MS = 200;
const BATCH = { messages: 200, bytes: 512 * 1024 };

/** Gives the microseconds that the mapping takes for each point of a sample, on a thread as in a worker. */
export async function timeMapping(file: string, attributes: readonly string[]): Promise<number> {
  const message = messageOfFile(file, Object.fromEntries(attributes.map(attributeOf)));
  const settings = settingsFor([...LAYOUT_SETTINGS, ...MESSAGE_SETTINGS]);
  const { decoder, mapper } = await openDecoder(settings);
  if (!mapper) throw new UsageError('--sample times a mapping, so set MESSAGE_MAPPING_FILE');

  const { points, unsampled, tooOld, faults } = await decodeOne(decoder, message, Date.now());
  const readings = points + unsampled + tooOld;
  if (readings === 0) {
    const why = faults.length > 0 ? ` (${faults[0].detail})` : '';
    throw new InputError(`The sample ${file} gives no readings${why}; try it with sluice decode`);
  }
  // The quickest round is the one least slowed by the compiler's warming up, and by other programs.
  let micros = Infinity;
  for (let round = 0; round < ROUNDS; round++) {
    micros = Math.min(micros, await microsPerMessage(mapper, message));
  }
  return micros / readings;
}

async function microsPerMessage(mapper: Mapper, message: RawMessage): Promise<number> {
  const length = Math.min(BATCH.messages, Math.ceil(BATCH.bytes / (message.data.length + 1)));
  const batch = Array.from({ length }, () => message);
  const startMs = performance.now();
  let mapped = 0;
  while (performance.now() - startMs < ROUND_MS) mapped += (await mapper.map(batch, 'live')).length;
  return ((performance.now() - startMs) * 1000) / mapped;
}
