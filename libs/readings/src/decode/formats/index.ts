import type { Collector } from '../collector';
import type { RawMessage } from '../message';
import { readJson } from './json';
import { readLineProtocol } from './line-protocol';

interface MessageFormat {
  /** What a fault counts to say where it is in the body. */
  readonly position: string;
  /** Hands the readings to the collector. False if the message is to be skipped. */
  read(message: RawMessage, collector: Collector): boolean;
}

/** The values of `MESSAGE_FORMAT`. A new format is a file in this folder and a line here. */
export const MESSAGE_FORMATS = {
  json: { position: 'reading', read: readJson },
  'line-protocol': { position: 'line', read: readLineProtocol },
} as const satisfies Record<string, MessageFormat>;

export type MessageFormatName = keyof typeof MESSAGE_FORMATS;
