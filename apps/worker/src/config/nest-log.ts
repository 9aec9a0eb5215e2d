import { Logger } from '@nestjs/common';
import type { Log } from '#common';

/** Logs through whichever logger the application has given Nest. The facts follow the message. */
export function logThroughNest(): Log {
  const logger = new Logger('Sluice');
  const at =
    (level: 'debug' | 'log' | 'warn' | 'error'): Log['info'] =>
    (facts, message) => {
      const json = JSON.stringify(facts, (_, value: unknown) =>
        value instanceof Error ? value.stack : value,
      );
      logger[level](json === '{}' ? message : `${message} ${json}`);
    };
  return { debug: at('debug'), info: at('log'), warn: at('warn'), error: at('error') };
}
