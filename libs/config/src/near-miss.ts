import { closest, distance } from 'fastest-levenshtein';
import { VARIABLE_NAMES } from './schema';

/** Gives the setting of which a name is a misspelling, or with `mayBeShort` only the end. */
export function settingMeantBy(name: string, { mayBeShort = true } = {}): string | undefined {
  const isNear = (known: string): boolean => {
    const mostEdits = Math.min(3, known.length / 7);
    // Every start tries each variable of the environment, and the lengths rule out most pairs.
    if (Math.abs(known.length - name.length) > mostEdits) return false;
    return distance(name.toUpperCase(), known) <= mostEdits;
  };
  const near = VARIABLE_NAMES.filter(isNear);
  if (near.length > 0) return closest(name.toUpperCase(), near);
  if (!mayBeShort || !name.includes('_')) return undefined;
  return VARIABLE_NAMES.find((known) => known.endsWith(`_${name}`));
}

/**
 * Warns of names that were probably meant as settings. A guess such as `LEAK_RATE` counts only in
 * a `.env` file, because the real environment is full of other programs' names.
 */
export function nearMisses(inEnvironment: string[], inFiles: string[]): string[] {
  return [...new Set([...inEnvironment, ...inFiles])].flatMap((name) => {
    if (VARIABLE_NAMES.includes(name)) return [];
    const ignored = `${name} is not a setting and is ignored`;
    const isInFile = inFiles.includes(name);
    const meant = settingMeantBy(name, { mayBeShort: isInFile });
    if (meant) return `${ignored}; did you mean ${meant}?`;
    const looksOurs = isInFile && /^(INFLUX|PUBSUB_|SLUICE_)/.test(name);
    return looksOurs ? `${ignored}; .env.example lists them` : [];
  });
}

/** Whether the `.env.<APP_ENV>` that was asked for is an existing name, mistyped or cut short. */
export function isTypoOf(asked: string, existing: string): boolean {
  return (
    existing.startsWith('.env.') && (existing.startsWith(asked) || distance(asked, existing) <= 2)
  );
}
