import type { DeadLetter } from './letter';

export const BATCH_LETTERS = 200;

export type Visit = (letters: readonly DeadLetter[]) => unknown;
/** Does a command's work on some letters, and gives those that may now be removed. */
export type Settle = (letters: readonly DeadLetter[]) => Promise<readonly DeadLetter[]>;

/** A place where dead letters wait. */
export interface DeadLetterSource {
  readonly name: string;
  /** What the last pass could not read and left as it was, a sentence each. */
  readonly warnings: readonly string[];
  /** Whether any letter waits. It reads none of them. */
  hasLetters(): Promise<boolean>;
  /** Hands over every letter, in batches, awaiting each, and removes none. */
  read(visit: Visit): Promise<void>;
  /** Like `read`, but removes the letters that `settle` gives back, and only once it has. */
  removeSettled(settle: Settle): Promise<void>;
}
