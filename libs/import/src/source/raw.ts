import { readFile, stat } from 'node:fs/promises';
import { InputError } from '#common';
import type { FileFormat } from '../files/format';
import { MAX_MESSAGE_BYTES } from '../files/input';

/** The whole file is one message, byte for byte. */
export const raw: FileFormat = {
  open: ({ name, path }) =>
    async function* () {
      if ((await stat(path)).size > MAX_MESSAGE_BYTES) {
        throw new InputError(`${name} is over Pub/Sub's limit of 10 MB a message`);
      }
      yield { data: await readFile(path), attributes: {}, place: 'the whole file' };
    },
};
