// Writes .env.example and the settings page from the schema. With --check, fails if they are stale.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { format } from 'prettier';
import { SECTIONS, type SettingSpec } from '#config';

const NOTICE = 'Generated from libs/config/src/schema.ts by `npm run docs`.';

const INTRODUCTION = `Both programs take their settings from the environment. A real environment variable beats \`.env.<APP_ENV>\`, which beats \`.env\`; both files are read from the working directory. An empty value counts as unset.

The worker lists every bad setting at once and exits with 78. A name that is nearly a setting's draws a warning, and an \`APP_ENV\` that is nearly a file's is refused. A command of \`sluice\` needs only the settings it uses, and \`sluice check\` prints them all with their origin.`;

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
  const page = [`<!-- ${NOTICE} -->`, '# Settings', INTRODUCTION, ...sections].join('\n\n');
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
