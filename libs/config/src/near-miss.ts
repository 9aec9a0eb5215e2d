import { closest, distance } from 'fastest-levenshtein';
import { VARIABLE_NAMES } from './schema';

/** The setting of which this name is a misspelling, if any. */
function misspelt(name: string): string | undefined {
  const meant = closest(name.toUpperCase(), VARIABLE_NAMES);
  return distance(name.toUpperCase(), meant) <= Math.min(3, meant.length / 7) ? meant : undefined;
}

/**
 * Warns of names that were probably meant as settings. A guess such as `LEAK_RATE` counts only in
 * a `.env` file, because the real environment is full of other programs' names.
 */
export function nearMisses(inEnvironment: string[], inFiles: string[]): string[] {
  return [...new Set([...inEnvironment, ...inFiles])].flatMap((name) => {
    if (VARIABLE_NAMES.includes(name)) return [];
    const ignored = `${name} is not a setting and is ignored`;
    const mayBeGuess = inFiles.includes(name);
    const meant =
      misspelt(name) ??
      VARIABLE_NAMES.find(
        (known) => mayBeGuess && name.includes('_') && known.endsWith(`_${name}`),
      );
    if (meant) return `${ignored}; did you mean ${meant}?`;
    const looksOurs = mayBeGuess && /^(INFLUX|PUBSUB_|SLUICE_)/.test(name);
    return looksOurs ? `${ignored}; .env.example lists them` : [];
  });
}

/** Whether the `.env.<APP_ENV>` that was asked for is an existing name, mistyped or cut short. */
export function isTypoOf(asked: string, existing: string): boolean {
  return (
    existing.startsWith('.env.') && (existing.startsWith(asked) || distance(asked, existing) <= 2)
  );
}
