import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { SluiceError } from '#common';
import { readText } from './derived';
import { readEnvFile } from './env-file';
import { isTypoOf, nearMisses } from './near-miss';
import { RULES, WARNING_RULES } from './rules';
import { SCHEMA, type SettingName, type Settings } from './schema';

/** Lists every problem with the settings at once, and never shows a secret. */
export class SettingsError extends SluiceError {
  constructor(
    readonly problems: readonly string[],
    readonly warnings: readonly string[] = [],
  ) {
    super('bad-settings', ['The settings are wrong:', ...problems, ...warnings].join('\n  - '));
  }
}

export interface SettingSource {
  /** The value as it was written, with secrets masked, or undefined if it is unset. */
  readonly shown: string | undefined;
  /** `environment`, the name of a `.env` file, `default` or `unset`. */
  readonly origin: string;
}

export interface LoadedSettings<Name extends SettingName> {
  readonly settings: Pick<Settings, Name>;
  readonly sources: Readonly<Record<Name, SettingSource>>;
  readonly warnings: readonly string[];
}

export interface LoadOptions {
  readonly env?: Layer['values'];
  /** Where the `.env` files are. */
  readonly directory?: string;
  /** Settings given in code, which beat all others. An empty one hides the others' value. */
  readonly overrides?: Layer['values'];
}

interface Layer {
  readonly origin: string;
  readonly values: Readonly<Partial<Record<string, string>>>;
  /** A name that this layer holds is not looked up further, even if its value is empty. */
  readonly final?: boolean;
}

interface Written {
  readonly text: string | undefined;
  readonly origin: string;
}

const badSetting = (problem: string, options?: ErrorOptions): SluiceError =>
  new SluiceError('bad-settings', problem, options);

const valueIn = ({ values }: Layer, name: string): string | undefined =>
  values[name]?.trim() || undefined;

/** Throws if a secret's file cannot be used. */
function lookUp(name: SettingName, layers: readonly Layer[]): Written {
  for (const layer of layers) {
    const text = valueIn(layer, name);
    const file = SCHEMA[name].secret && valueIn(layer, `${name}_FILE`);
    if (text && file) throw badSetting(`${name} and ${name}_FILE are both set; keep one`);
    if (text) return { text, origin: layer.origin };
    if (file) return { text: readSecret(name, file), origin: `${name}_FILE in ${layer.origin}` };
    if (layer.final && name in layer.values) break;
  }
  const text = SCHEMA[name].default;
  return { text, origin: text === undefined ? 'unset' : 'default' };
}

/** The path is not shown: it may be the secret itself, put in the wrong variable. */
function readSecret(name: SettingName, path: string): string {
  let secret: string;
  try {
    secret = readText(path).trim();
  } catch (cause) {
    const { code = 'unreadable' } = cause as NodeJS.ErrnoException;
    throw badSetting(`${name}_FILE must name a readable UTF-8 file (${code})`, { cause });
  }
  if (secret === '') throw badSetting(`${name}_FILE names an empty file`);
  return secret;
}

function mask(name: SettingName, text: string): string {
  if (SCHEMA[name].secret) return '********';
  return text.replace(/(^|\/\/)[^/]*:[^,]*@/g, '$1********@').replace(/\?[^,]*/g, '?********');
}

/** Throws an error that names the setting. */
function valueOf(name: SettingName, { text, origin }: Written): unknown {
  const { parse, required, example = '' } = SCHEMA[name];
  if (text === undefined) {
    if (required) throw badSetting(`${name} is required, such as ${example}`);
    return undefined;
  }
  try {
    return parse(text);
  } catch (error) {
    const given = JSON.stringify(mask(name, text));
    throw badSetting(`${name} ${(error as Error).message} (got ${given} from ${origin})`);
  }
}

/**
 * Reads and validates the named settings, and no others. The environment beats `.env.<APP_ENV>`,
 * which beats `.env`. Throws a `SettingsError`.
 */
export function loadSettings<Name extends SettingName>(
  names: readonly Name[],
  { env = process.env, directory = process.cwd(), overrides = {} }: LoadOptions = {},
): LoadedSettings<Name> {
  const problems: string[] = [];
  const warnings: string[] = [];
  const fileLayer = (origin: string): Layer => {
    const file = readEnvFile(join(directory, origin));
    problems.push(...file.problems);
    return { origin, values: file.values };
  };
  const layers = [{ origin: 'environment', values: env }, fileLayer('.env')];
  const inCode: Layer = { origin: "the module's settings", values: overrides, final: true };
  const appEnv = lookUp('APP_ENV', [inCode, ...layers]).text;
  if (appEnv !== undefined) {
    const file = `.env.${appEnv}`;
    layers.splice(1, 0, fileLayer(file));
    if (!existsSync(join(directory, file))) {
      const missing = `APP_ENV is ${appEnv}, but there is no ${file} in ${directory}`;
      // A typo here would run one environment on the settings of another.
      const meant = readdirSync(directory).find((name) => isTypoOf(file, name));
      if (meant) problems.push(`${missing}; did you mean ${meant}? If not, make an empty file`);
      else warnings.push(missing);
    }
  }
  const [inEnvironment, ...inFiles] = layers.map(({ values }) => Object.keys(values));
  warnings.push(...nearMisses(inEnvironment, inFiles.flat()));

  const parsed: Partial<Record<SettingName, unknown>> = {};
  const sources = {} as Record<Name, SettingSource>;
  for (const name of new Set(names)) {
    try {
      const written = lookUp(name, [inCode, ...layers]);
      parsed[name] = valueOf(name, written);
      sources[name] = { shown: written.text && mask(name, written.text), origin: written.origin };
    } catch (error) {
      problems.push((error as Error).message);
    }
  }
  const settings = parsed as Settings;
  const broken = (rules: typeof RULES): string[] =>
    rules.flatMap((rule) => (rule.needs.every((n) => n in parsed) && rule.problem(settings)) || []);
  problems.push(...broken(RULES));
  if (problems.length === 0) warnings.push(...broken(WARNING_RULES));
  if (problems.length > 0) throw new SettingsError(problems, warnings);
  return { settings, sources, warnings };
}
