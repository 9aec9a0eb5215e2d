import {
  type LoadedSettings,
  loadSettings,
  settingMeantBy,
  type SettingName,
  SettingsError,
  VARIABLE_NAMES,
} from '#config';
import type { SluiceOptions } from './options';

/** Only `sluice-worker` uses these. An application may have variables of the same names. */
const OF_THE_PROGRAM = {
  HTTP_HOST: '',
  HTTP_PORT: '',
  HTTP_TOKEN: '',
  HTTP_TOKEN_FILE: '',
  LOG_LEVEL: '',
};

/** Reads the settings of a module that an application has imported. Throws a `SettingsError`. */
export function loadHostedSettings<Name extends SettingName>(
  { settings = {} }: SluiceOptions,
  names: readonly Name[],
): LoadedSettings<Name> {
  const problems = Object.keys(settings)
    .filter((name) => !VARIABLE_NAMES.includes(name))
    .map((name) => {
      const meant = settingMeantBy(name);
      return `${name} is not a setting; ${meant ? `did you mean ${meant}?` : '.env.example lists them'}`;
    });
  if (problems.length > 0) throw new SettingsError(problems);
  const given = Object.entries<string | number | undefined>(settings).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)] as const],
  );
  return loadSettings(names, {
    overrides: { ...Object.fromEntries(given), ...OF_THE_PROGRAM },
  });
}
