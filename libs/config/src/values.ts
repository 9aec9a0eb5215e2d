import {
  type Field,
  type Interval,
  MESSAGE_KEYS,
  MINUTES_PER_DAY,
  ROLLUP_FUNCTIONS,
  Zone,
} from '#readings';

/** Turns the text of a setting into its value, or throws a `RangeError` that says what is expected. */
export type Parser<T> = (written: string) => T;

function refuse(expected: string): never {
  throw new RangeError(expected);
}

export const text: Parser<string> = (written) => written;

export function number(min: number, max: number): Parser<number> {
  return (written) => {
    const parsed = /^(\d+\.?\d*|\.\d+)(e\d+)?$/i.test(written) ? Number(written) : NaN;
    if (parsed >= min && parsed <= max) return parsed;
    return refuse(`must be a number from ${min} to ${max}, with no separators but a decimal point`);
  };
}

export function integer(min: number, max: number): Parser<number> {
  return (written) => {
    const parsed = /^\d+$/.test(written) ? Number(written) : NaN;
    if (parsed >= min && parsed <= max) return parsed;
    return refuse(`must be a whole number from ${min} to ${max}, in digits alone`);
  };
}

export function oneOf<const T extends string>(...choices: T[]): Parser<T> {
  return (written) =>
    choices.find((choice) => choice === written.toLowerCase()) ??
    refuse(`must be one of ${choices.join(', ')}`);
}

export const boolean: Parser<boolean> = (written) => oneOf('true', 'false')(written) === 'true';

export function matching(pattern: RegExp, expected: string): Parser<string> {
  return (written) => (pattern.test(written) ? written : refuse(`must be ${expected}`));
}

export const bucket = matching(/^[^/]+(\/[^/]+)?$/, 'a name, or database/retention-policy');

export function projectId(written: string): string {
  return /^(?:projects\/)?([^/\s]+)$/.exec(written)?.[1] ?? refuse('must be a project id');
}

export function endpoint(written: string): string {
  const port = Number(/^[\w.-]+:(\d+)$/.exec(written)?.[1]);
  if (port >= 1 && port <= 65_535) return written;
  return refuse('must be host:port with no scheme, such as europe-west1-pubsub.googleapis.com:443');
}

export function resourceName(collection: 'topics' | 'subscriptions'): Parser<string> {
  return matching(
    new RegExp(`^(projects/[^/\\s]+/${collection}/)?[A-Za-z][\\w.~+%-]{2,254}$`),
    `a name of 3 to 255 characters that starts with a letter, or projects/PROJECT/${collection}/NAME`,
  );
}

function parseUrl(written: string, schemes: readonly string[], example: string): string {
  const valid = URL.canParse(written) && schemes.includes(new URL(written).protocol);
  return valid ? written.replace(/\/+$/, '') : refuse(`must be a URL such as ${example}`);
}

export function influxUrl(written: string): string {
  const url = parseUrl(written, ['http:', 'https:'], 'http://localhost:8086');
  const { username, password, search } = new URL(url);
  if (username || password || search) {
    refuse('must hold no credentials or query; use INFLUXDB_USERNAME and INFLUXDB_PASSWORD');
  }
  return url;
}

export function redisUrl(written: string): string {
  const url = parseUrl(written, ['redis:', 'rediss:'], 'redis://localhost:6379');
  // Part of an unescaped password would be read as the path, and then be shown in logs.
  const { username, password, pathname, search, hash } = new URL(url);
  const strayPercent = /%(?![\da-f]{2})/i.test(`${username}:${password}`);
  if (!strayPercent && /^\/?\d*$/.test(pathname) && !`${search}${hash}`.includes('@')) return url;
  return refuse(
    'must look like redis://user:password@host:6379/0, with any % / ? # of the password written as %25 %2F %3F %23',
  );
}

export function zone(written: string): Zone {
  try {
    return new Zone(written);
  } catch {
    return refuse('must be an IANA time zone, such as Europe/Paris or UTC');
  }
}

export function storedName(name: string): string {
  if (name !== '' && name !== 'time' && !/^[_#]|[\\\p{Cc}]/u.test(name)) return name;
  return refuse(
    `has ${JSON.stringify(name)}, which InfluxDB cannot store as a name: it must not be empty or "time", start with _ or #, or hold a backslash or a control character`,
  );
}

function items(written: string): string[] {
  const list = written.split(',').map((item) => item.trim());
  const present = list.filter((item) => item !== '');
  return present.length > 0 ? present : refuse('must list at least one item');
}

export function firstRepeated(names: readonly string[]): string | undefined {
  return names.find((name, index) => names.indexOf(name) !== index);
}

function refuseRepeats(names: readonly string[]): void {
  const repeated = firstRepeated(names);
  if (repeated !== undefined) refuse(`has ${JSON.stringify(repeated)} twice`);
}

function pairs(written: string, example: string): [string, string][] {
  const list = items(written).map((item): [string, string] => {
    const match = /^([^=]+)=(.+)$/.exec(item) ?? refuse(`must be pairs such as ${example}`);
    return [match[1].trim(), match[2].trim()];
  });
  refuseRepeats(list.map(([name]) => name));
  return list;
}

export function tagKeys(written: string): string[] {
  return written === 'none' ? [] : items(written).map(storedName);
}

export function measurementNames(written: string): Record<string, string> {
  return Object.fromEntries(
    pairs(written, '1m=power,5m=power_five').map(([key, name]) => [key, storedName(name)]),
  );
}

export interface Shard {
  readonly name: string;
  readonly url: string;
}

export function shards(written: string): Shard[] {
  const list = pairs(written, 'a=http://db-a:8086,b=http://db-b:8086').map(([name, url]) => ({
    name: /^[\w.-]+$/.test(name) ? name : refuse('must name shards in letters, digits, _ . and -'),
    url: influxUrl(url),
  }));
  refuseRepeats(list.map(({ url }) => url));
  return list;
}

function parsePositive(written: string): number | undefined {
  const parsed = /^(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(written) ? Number(written) : NaN;
  return parsed > 0 && parsed < Infinity ? parsed : undefined;
}

function parseFieldOption(option: string, { name, fn, further }: Field): Partial<Field> {
  const wrong = (advice: string): never =>
    refuse(`has ${JSON.stringify(option)} for ${name}, ${advice}`);
  if (option === 'int') return { int: true };
  if (option === 'required') return { required: true };
  if (option === 'text' || option === 'bool') {
    return fn === 'last' && !further
      ? { type: option }
      : wrong(`which takes no function but last: write ${name}:last:${option}`);
  }
  const [, key, argument = ''] =
    /^(resets$|net$|max\b|wraps\b)(?:=(.*))?/.exec(option) ??
    wrong(
      'which is no option: write int, text, bool or required, for a sum max=50, or for a register max=30/h, wraps=100000, resets or net',
    );
  if (key === 'max' && fn === 'sum') {
    return {
      limit:
        parsePositive(argument) ??
        wrong(`but a sum's max is the largest reading, above 0 and with no unit, as in max=50`),
    };
  }
  if (key === 'max' && fn !== 'register') {
    wrong(
      `which only a sum or a register takes: write ${name}:register:max=30/h or ${name}:sum:max=50`,
    );
  }
  if (fn !== 'register') wrong(`which only a register takes: write ${name}:register:${option}`);
  if (key === 'resets' || key === 'net') return { mode: key };
  if (key === 'wraps') {
    return {
      wraps:
        parsePositive(argument) ??
        wrong(
          'but wraps is the value above 0 at which the dial returns to zero, as in wraps=100000',
        ),
    };
  }
  const [, amount = '', unit] = /^(.*)\/(.)$/.exec(argument) ?? [];
  const rise = parsePositive(amount);
  const per = (['m', 'h', 'd'] as const).find((known) => known === unit);
  return rise && per
    ? { max: { rise, per } }
    : wrong('but max is a rise above 0 per m, h or d, as in max=30/h');
}

function parseFunctions(written: string, name: string): Pick<Field, 'fn' | 'further'> {
  if (written.split('+').some((part) => part.trim() === 'counter')) {
    refuse(
      `has counter for ${name}, which is no longer a function. Write ${name}:register for a meter that only rises, or ${name}:register:resets for one that starts again by itself, and run \`sluice migrate\``,
    );
  }
  const [fn, ...further] = written
    .split('+')
    .map(
      (part) =>
        ROLLUP_FUNCTIONS.find((known) => known === part.trim()) ??
        refuse(`must be name:fn or name:fn:int, where fn is one of ${ROLLUP_FUNCTIONS.join(', ')}`),
    );
  const repeated = firstRepeated([fn, ...further]);
  if (repeated) refuse(`has ${repeated} twice for ${name}; keep one`);
  if (further.includes('register')) {
    refuse(`has ${written} for ${name}, but register can only come first, as in register+last`);
  }
  return further.length > 0 ? { fn, further } : { fn };
}

function parseField(item: string): Field {
  const [name, written = '', ...options] = item.split(':').map((part) => part.trim());
  const functions = parseFunctions(written, name);
  if (MESSAGE_KEYS.includes(name)) refuse(`cannot have a field named ${name}, a message's key`);
  const plain: Field = { name: storedName(name), ...functions, int: false };
  const field = options.reduce<Field>(
    (sofar, option) => ({ ...sofar, ...parseFieldOption(option, plain) }),
    plain,
  );
  const keys = options.map((option) => option.split('=')[0]);
  const repeated = firstRepeated(keys);
  if (repeated) refuse(`has ${repeated} twice for ${name}; keep one`);
  const types = keys.filter((key) => ['int', 'text', 'bool'].includes(key));
  if (types.length > 1) refuse(`has the types ${types.join(' and ')} for ${name}; keep one`);
  const falls = keys.filter((key) => ['wraps', 'resets', 'net'].includes(key));
  if (falls.length > 1) {
    refuse(`has ${falls.join(' and ')} for ${name}, which each say what a fall means; keep one`);
  }
  return field;
}

export function fields(written: string): Field[] {
  const list = items(written).map(parseField);
  refuseRepeats(list.map(({ name }) => name));
  return list;
}

const MINUTES_PER_UNIT: Record<string, number> = { m: 1, h: 60, d: MINUTES_PER_DAY };

/** Gives the minutes in a length such as `15m`, `6h` or `2d`. Throws a `RangeError`. */
export function parseDuration(written: string): number {
  const match =
    /^([1-9]\d{0,5})([mhd])$/.exec(written) ?? refuse('must be written like 5m, 1h or 2d');
  return Number(match[1]) * MINUTES_PER_UNIT[match[2]];
}

export function formatDuration(minutes: number): string {
  const unit = ['d', 'h'].find((name) => minutes % MINUTES_PER_UNIT[name] === 0) ?? 'm';
  return `${minutes / MINUTES_PER_UNIT[unit]}${unit}`;
}

export function intervals(written: string): Interval[] {
  if (written.toLowerCase() === 'none') return [];
  let below: Interval = { name: '1m', minutes: 1 };
  return items(written).map((name) => {
    const minutes = parseDuration(name);
    if (minutes <= below.minutes || minutes % below.minutes !== 0) {
      refuse(`has ${name}, which is not a larger multiple of ${below.name}`);
    }
    if (MINUTES_PER_DAY % minutes !== 0) refuse(`has ${name}, which does not divide a day`);
    below = { name, minutes };
    return below;
  });
}
