import type { Layout } from '#readings';
import type { InfluxClient } from './client';
import type { Target } from './target';

/** One server, and where each tier is kept on it. `InfluxStore` implements it. */
export interface InfluxNode {
  readonly client: InfluxClient;
  readonly layout: Layout;
  targetOf(tier: number): Target;
}
