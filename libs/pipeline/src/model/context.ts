import type { Clock, Log } from '#common';
import type { Observer } from './stats';

/** What every part of the pipeline gets from the program that runs it. */
export interface Context {
  readonly clock: Clock;
  readonly log: Log;
  readonly random?: () => number;
  observer?: Observer;
  /** Called on a bug in Sluice itself. The process should end, which loses nothing that is unacked. */
  readonly onFatal: (error: unknown) => void;
}
