import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';
// An application that compiles with `"module": "commonjs"` cannot resolve `#` names in declarations.
import type { Log } from '../../../../libs/common/src/log';
import type { LoadedSettings } from '../../../../libs/config/src/load';
import type { SettingName } from '../../../../libs/config/src/schema';
import type { MapFunction } from '../../../../libs/mappings/src/map-function';

/**
 * Settings by the names of their variables. One that is `undefined` is looked for in the environment
 * and the `.env` files. One that is `''` has its default, whatever those say.
 */
export type SluiceSettings = Readonly<
  Partial<Record<SettingName | `${SettingName}_FILE`, string | number | undefined>>
>;

/** One window of one series, as InfluxDB now holds it. */
export interface StoredRollup {
  readonly measurement: string;
  /** An entry of `ROLLUP_INTERVALS`, such as `5m`. */
  readonly interval: string;
  readonly deviceId: string;
  /** The series' tags, without the device's. */
  readonly tags: Readonly<Record<string, string>>;
  /** The start of the window. */
  readonly time: Date;
  /** The values by their stored names, which include `samples`. */
  readonly fields: Readonly<Record<string, number | string | boolean>>;
}

export interface SluiceOptions {
  readonly settings?: SluiceSettings;
  /**
   * Turns a message into readings, in place of any `MESSAGE_MAPPING_FILE`. It runs on the
   * application's own thread, so a slow one delays everything else.
   */
  readonly map?: MapFunction;
  /**
   * Gets each batch of rollups once InfluxDB has confirmed it, before its messages are acked. A window
   * comes again whenever it is rewritten, so replace its earlier values and never add to them. A
   * failure is logged and not retried. Only `app.close()` waits for the promise.
   */
  readonly onStored?: (rollups: StoredRollup[]) => unknown;
  /**
   * Is called once if Sluice cannot go on, as when the settings do not fit the stored data. Sluice
   * has then logged the error and stopped taking messages. The application is left running.
   */
  readonly onFatal?: (error: unknown) => void;
  /** A logger with pino's methods. By default Sluice logs through Nest's, in the context `Sluice`. */
  readonly logger?: Log;
}

export type SluiceUsageOptions = Pick<SluiceOptions, 'settings' | 'logger'>;

export interface SluiceAsyncOptions extends Pick<ModuleMetadata, 'imports'> {
  readonly inject?: FactoryProvider['inject'];
  readonly useFactory: FactoryProvider<SluiceOptions>['useFactory'];
}

/** `sluice-worker` reads the settings before it loads Nest, so that it fails fast on wrong ones. */
export interface WorkerOptions extends SluiceOptions {
  readonly loaded?: LoadedSettings<SettingName>;
}
