import type { DeadLetter } from './letter';

export const BATCH_LETTERS = 200;

/** A place where dead letters wait. */
export interface DeadLetterSource {
  readonly name: string;
  /** What the last pass could not read and left as it was, a sentence each. */
  readonly warnings: readonly string[];
  /** Hands over every letter, in batches, awaiting each, and removes none. */
  read(visit: (letters: readonly DeadLetter[]) => unknown): Promise<void>;
  /** Like `read`, but removes the letters that `settle` gives back, and only once it has. */
  removeSettled(
    settle: (letters: readonly DeadLetter[]) => Promise<readonly DeadLetter[]>,
  ): Promise<void>;
}
