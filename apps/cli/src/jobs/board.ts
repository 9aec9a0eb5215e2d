import { INFLUX_SETTINGS, LAYOUT_SETTINGS } from '#config';
import type { JobBoard } from '#jobs';
import { settingsFor } from '../command';
import { warn } from '../output';

/** InfluxDB's client is loaded only here, so that other commands start without it. */
export async function withBoard<T>(use: (board: JobBoard) => Promise<T>): Promise<T> {
  const settings = settingsFor([...INFLUX_SETTINGS, ...LAYOUT_SETTINGS]);
  const { withJobBoard } = await import('#jobs');
  return withJobBoard(settings, warn, use);
}
