// Writes .env.example and the settings page from the schema. With --check, fails if they are stale.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { format } from 'prettier';
import { SECTIONS, type Settings, type SettingSpec } from '#config';

const NOTICE = 'Generated from libs/config/src/schema.ts by `npm run docs`.';

const INTRODUCTION = `\`sluice-worker\` and \`sluice\` take their settings from the environment, and from the file \`.env\` in the working directory. \`sluice check\` prints each one, and says where it came from.`;

/** The page lists these first, with why each is needed. They are also in their own sections. */
const NEEDED_BY_EVERYONE: Partial<Record<keyof Settings, string>> = {
  PUBSUB_PROJECT_ID: 'Your Google Cloud project',
  PUBSUB_SUBSCRIPTION: 'The subscription that the worker reads',
  INFLUXDB_URL: 'The address of InfluxDB',
  INFLUXDB_BUCKET: 'The database, or on 2.x the InfluxDB bucket',
  INFLUXDB_TOKEN: 'Your token, on 2.x',
  TIME_ZONE: 'The zone in which you bill',
  USAGE_FIELDS: 'What your meters send, unless it is one delta named `usage`',
};

const HOW_THEY_ARE_READ = `A variable in the environment beats the file \`.env.<APP_ENV>\`, which beats \`.env\`. An empty value counts as unset. The files are read by [dotenv](https://github.com/motdotla/dotenv), so put a value that holds \`#\` or a backslash in single quotes.

If any setting is wrong, the worker lists them all and exits with code 78. It warns of a name that looks like a misspelt setting, and refuses an \`APP_ENV\` that looks like a misspelt file. A command needs only the settings that it uses.`;

function helpOf(name: string, { help, secret, reloads }: SettingSpec): string {
  const file = secret ? ` A secret: \`${name}_FILE\` may name a file that holds it.` : '';
  return `${help}${file}${reloads ? ' Reloads on SIGHUP.' : ''}`;
}

function envExample(): string {
  const sections = Object.entries(SECTIONS).map(([title, specs]) => {
    const entries = Object.entries(specs).map(([name, spec]) => {
      const help = helpOf(name, spec)
        .replaceAll('`', '')
        .replace(/(.{1,96})(?: |$)/g, '# $1\n');
      const active = spec.required ?? name === 'INFLUXDB_URL';
      return `${help}${active ? '' : '#'}${name}=${spec.default ?? spec.example ?? ''}\n`;
    });
    return `# --- ${title} ---\n\n${entries.join('\n')}`;
  });
  return `# ${NOTICE}\n# Copy to .env. A line that is commented out shows the default, or else an example.\n\n${sections.join('\n')}`;
}

function settingsPage(): Promise<string> {
  const sections = Object.entries(SECTIONS).map(([title, specs]) => {
    const rows = Object.entries(specs).map(([name, spec]) => {
      const fallback = spec.required ? 'required' : spec.default ? `\`${spec.default}\`` : '';
      const example = spec.example ? ` Example: \`${spec.example}\`.` : '';
      return `| \`${name}\` | ${fallback} | ${helpOf(name, spec)}${example} |`;
    });
    return `## ${title}\n\n<!-- prettier-ignore -->\n| Name | Default | Meaning |\n| --- | --- | --- |\n${rows.join('\n')}`;
  });
  const needed = Object.entries(NEEDED_BY_EVERYONE).map(
    ([name, why]) => `| \`${name}\` | ${why} |`,
  );
  const page = [
    `<!-- ${NOTICE} -->`,
    '# Settings',
    INTRODUCTION,
    '## What everyone sets',
    ['| Name | Set it to |', '| --- | --- |', ...needed].join('\n'),
    'The other defaults suit most installations. [Send readings](../guides/send-readings.md#say-what-the-numbers-mean) helps you to choose `USAGE_FIELDS`, and tells whether you need `TIMESTAMP_MARKS`.',
    '## How settings are read',
    HOW_THEY_ARE_READ,
    ...sections,
  ].join('\n\n');
  return format(page, { parser: 'markdown' });
}

async function main(): Promise<void> {
  const files = {
    '.env.example': envExample(),
    'docs/reference/settings.md': await settingsPage(),
  };
  for (const [path, content] of Object.entries(files)) {
    if (!process.argv.includes('--check')) {
      writeFileSync(path, content);
    } else if (!existsSync(path) || readFileSync(path, 'utf8') !== content) {
      console.error(`${path} is stale; run npm run docs`);
      process.exitCode = 1;
    }
  }
}

void main();
