import type { Series } from '#readings';
import type { KnownRows } from '../cache/known-rows';
import type { Missing } from '../cache/reader';
import type { WindowRows } from './registers';

/** One try at computing a series from the cache. What it lacks is added to `missing`. */
export interface Attempt {
  readonly series: Series;
  readonly known: KnownRows;
  readonly missing: Missing;
  readonly readAhead: boolean;
}

/** A window that is ready for `rollUp`. */
export interface ReadyWindow extends WindowRows {
  readonly start: number;
}
