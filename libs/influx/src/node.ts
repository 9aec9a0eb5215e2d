import type { Layout, Tier } from '#readings';
import type { InfluxClient } from './http/client';
import type { Target } from './http/target';

/** One server, and where each tier is kept on it. `InfluxStore` implements it. */
export interface InfluxNode {
  readonly client: InfluxClient;
  readonly layout: Layout;
  targetOf(tier: Tier): Target;
}
