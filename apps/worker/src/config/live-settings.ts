import type { Log } from '#common';
import {
  ALL_SETTINGS,
  type LoadedSettings,
  loadSettings,
  SCHEMA,
  type SettingName,
  type Settings,
  SettingsError,
} from '#config';
import { fitJournalToServers } from '#influx';
import { loadHostedSettings } from './hosted-settings';
import type { WorkerOptions } from './options';

type Loaded = LoadedSettings<SettingName>;

/** The settings in force. In `sluice-worker`, SIGHUP changes those that the schema marks as reloading. */
export class LiveSettings {
  current: Settings;
  readonly sources: Record<SettingName, Loaded['sources'][SettingName]>;
  private readonly listeners: (() => void)[] = [];

  constructor(
    { settings, sources, warnings }: Loaded,
    private readonly log: Log,
  ) {
    this.current = settings;
    this.sources = { ...sources };
    for (const warning of warnings) log.warn({}, warning);
  }

  static async open(options: WorkerOptions, log: Log): Promise<LiveSettings> {
    const loaded = options.loaded ?? loadHostedSettings(options, ALL_SETTINGS);
    return new LiveSettings(await fitJournalToServers<SettingName>(loaded), log);
  }

  onReload(listener: () => void): void {
    this.listeners.push(listener);
  }

  reload(): void {
    let loaded: Loaded;
    try {
      loaded = loadSettings(ALL_SETTINGS);
    } catch (error) {
      if (!(error instanceof SettingsError)) throw error;
      this.log.error({ problems: error.problems }, 'Reload refused; the old settings stay');
      return;
    }
    for (const warning of loaded.warnings) this.log.warn({}, warning);
    const changed = ALL_SETTINGS.filter((name) =>
      SCHEMA[name].secret
        ? loaded.settings[name] !== this.current[name]
        : loaded.sources[name].shown !== this.sources[name].shown,
    );
    const applied = changed.filter((name) => SCHEMA[name].reloads);
    const waiting = changed.filter((name) => !SCHEMA[name].reloads);
    for (const name of applied) {
      this.current = { ...this.current, [name]: loaded.settings[name] };
      this.sources[name] = loaded.sources[name];
    }
    for (const listener of this.listeners) listener();

    const shown = applied.map((name) => `${name}=${this.sources[name].shown ?? ''}`);
    this.log.info(
      { applied: shown },
      `Reloaded the settings${shown.length ? '' : '; none applied'}`,
    );
    if (waiting.length > 0)
      this.log.warn({}, `A restart is needed to change ${waiting.join(', ')}`);
  }
}
