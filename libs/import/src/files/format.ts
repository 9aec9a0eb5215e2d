import type { ImportOptions } from './options';
import type { Input } from './input';
import type { Recorded } from './message';
import type { Notes } from './notes';

/** Goes through a file from its start. */
export type Reader = (notes: Notes) => AsyncGenerator<Recorded, void>;

export interface FileFormat {
  /** Whether a file with this name and start is of this format. Without it, the user must say. */
  recognises?(name: string, head: string): boolean;
  open(input: Input, options: ImportOptions): Reader | Promise<Reader>;
}
