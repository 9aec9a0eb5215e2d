import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { printable } from '#readings';
import type { Comparison } from './comparison';

interface Letter {
  readonly reason: string;
  readonly detail: string;
  readonly data: string;
}

function readLetters(folder: string): Letter[] {
  return (existsSync(folder) ? readdirSync(folder) : [])
    .flatMap((file) => readFileSync(join(folder, file), 'utf8').split('\n'))
    .filter(Boolean)
    .map((line) => JSON.parse(line) as Letter);
}

/** Each expected line is a reason, and after a colon any text from the detail or the body. */
export function compareDeadLetters(folder: string, expectedLines: readonly string[]): Comparison {
  const left = readLetters(folder);
  const missing: string[] = [];
  const met: string[] = [];
  // The longest first, so that a bare reason does not take the letter that another line names.
  for (const line of expectedLines.toSorted((a, b) => b.length - a.length)) {
    const [reason, text = ''] = line.split(/\s*:\s*(.*)/);
    const index = left.findIndex(
      (letter) =>
        letter.reason === reason &&
        (letter.detail.includes(text) || Buffer.from(letter.data, 'base64').includes(text)),
    );
    (index < 0 ? missing : met).push(line);
    if (index >= 0) left.splice(index, 1);
  }
  return {
    differences: [
      ...missing.map((line) => `- ${line}`),
      ...left.map(({ reason, detail }) => `+ ${reason}: ${printable(detail.split('\n')[0], 2000)}`),
    ],
    // A detail may name the time or a path of this run, so a new line has only the reason.
    passingLines: [...met, ...left.map(({ reason }) => reason)].sort(),
  };
}
