import { type Command, InvalidArgumentError } from 'commander';
import {
  INFLUX_SETTINGS,
  type InfluxSettings,
  LAYOUT_SETTINGS,
  type LayoutSettings,
  loadSettings,
  type SettingName,
  type Settings,
} from '#config';
import { warn } from './output';

/** Adds one command to the program. */
export type Register = (program: Command) => void;

/** Loads the settings that a command uses, and prints their warnings on stderr. */
export function settingsFor<Name extends SettingName>(
  names: readonly Name[],
): Pick<Settings, Name> {
  const { settings, warnings } = loadSettings(names);
  for (const warning of warnings) warn(warning);
  return settings;
}

/** Likewise for a command that uses stored readings, where the server may decide about the journal. */
export async function storeSettingsFor<Name extends SettingName>(
  names: readonly Name[],
): Promise<Pick<Settings, Name> & InfluxSettings & LayoutSettings> {
  const loaded = loadSettings([...names, ...INFLUX_SETTINGS, ...LAYOUT_SETTINGS]);
  const { fitJournalToServers } = await import('#influx');
  const { settings, warnings } = await fitJournalToServers<Name>(loaded);
  for (const warning of warnings) warn(warning);
  return settings;
}

/** Parses an option as a setting is parsed, by a function whose error begins with "must". */
export function parsedBy<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(`It ${(error as Error).message}.`);
    }
  };
}

/** For an option that may be given several times. */
export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** The closing part of a command's `--help`. */
export function examples(...lines: string[]): string {
  const title = lines.length > 1 ? 'Examples' : 'Example';
  return `\n${title}:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}
