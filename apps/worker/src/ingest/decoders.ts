import type { OnApplicationShutdown } from '@nestjs/common';
import { InputError, type Log, systemClock, ThrottledLog } from '#common';
import { decoderOptionsOf, SettingsError } from '#config';
import { inProcess, mappingOf, MappingPool } from '#mappings';
import { createDecoder, type Decoder, type Mapper, SecondWatch } from '#readings';
import type { LiveSettings } from '../config/live-settings';
import type { InfluxNodes } from '../influx/influx-nodes';
import type { SluiceOptions } from '../config/options';

/** Keeps the decoder in step with the settings, and owns the mapping's threads. */
export class Decoders implements OnApplicationShutdown {
  onChange: ((decoder: Decoder) => void) | undefined;
  private mapper: Mapper | undefined;
  private readonly secondWatch: SecondWatch | undefined;
  /** It starts no thread until it is given a file. */
  private readonly pool: MappingPool;
  /** Reloads take turns, so that the last one wins. */
  private reloaded = Promise.resolve();

  constructor(
    private readonly settings: LiveSettings,
    private readonly nodes: InfluxNodes,
    private readonly options: SluiceOptions,
    private readonly log: Log,
  ) {
    const throttled = new ThrottledLog(log, systemClock);
    this.mapper = options.map && inProcess(mappingOf(options.map), systemClock);
    this.secondWatch = nodes.layout.journal?.slotSeconds === 1 ? new SecondWatch() : undefined;
    this.pool = new MappingPool({
      fieldNames: nodes.layout.fields.map(({ name }) => name),
      onRestartFailed: (error) =>
        throttled.warn('mapping', {}, `Messages wait for a thread. ${(error as Error).message}`),
    });
    settings.onReload(() => {
      this.onChange?.(this.current);
      this.reloaded = this.reloaded.then(() => this.reload());
    });
  }

  /** Rejects with a `SettingsError` if the mapping is broken. */
  static async open(...parts: ConstructorParameters<typeof Decoders>): Promise<Decoders> {
    const decoders = new Decoders(...parts);
    await decoders.load().catch((error: unknown) => {
      throw error instanceof InputError
        ? new SettingsError([`MESSAGE_MAPPING_FILE: ${error.message}`])
        : error;
    });
    return decoders;
  }

  get current(): Decoder {
    const { mapper, secondWatch } = this;
    const options = { ...decoderOptionsOf(this.settings.current), mapper, secondWatch };
    return createDecoder(this.nodes.layout, options);
  }

  async onApplicationShutdown(): Promise<void> {
    await this.pool.close();
  }

  private async reload(): Promise<void> {
    try {
      const file = await this.load();
      if (file !== undefined) this.log.info({ file }, 'Reloaded the mapping');
    } catch (error) {
      this.log.error({}, `The old mapping stays. ${(error as Error).message}`);
    }
  }

  /** Gives the file that it loaded, if there is one. */
  private async load(): Promise<string | undefined> {
    if (this.options.map) return undefined;
    const file = this.settings.current.MESSAGE_MAPPING_FILE;
    await this.pool.load(file);
    this.mapper = file === undefined ? undefined : this.pool;
    this.onChange?.(this.current);
    return file;
  }
}
