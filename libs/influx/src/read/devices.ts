import { compareDeviceIds, type DeviceListing } from '#storage';
import { identifier, qualified } from '../http/influxql';
import type { InfluxMeasurement } from '../http/node';
import { isNonDefaultMapping } from '../retention/policy';
import { listSeries } from './schema';

/** The server lists every value to serve any page, so pages are few and large. */
const PAGE_SIZE = 10_000;

interface ListOptions extends DeviceListing {
  readonly pageSize?: number;
}

/**
 * InfluxQL pages only by offset, and offsets shift as devices come and go. So each page must begin
 * at or before the last id seen, or it is asked for again from further back.
 */
async function* devicesIn(
  measurement: InfluxMeasurement,
  { range, pageSize = PAGE_SIZE, attempt = (request) => request() }: ListOptions = {},
): AsyncGenerator<string, undefined> {
  const { client, target, name, deviceTag } = measurement;
  if (await attempt(() => isNonDefaultMapping(client, target))) {
    // Series do not come in the order of their devices, so this list cannot be paged.
    const ids = new Set<string>();
    for (const tags of await attempt(() => listSeries(measurement))) {
      if (deviceTag in tags) ids.add(tags[deviceTag]);
    }
    yield* [...ids].sort(compareDeviceIds);
    return;
  }
  // InfluxDB 3 looks back only a day unless it is given a range.
  const { from = 0, to = Infinity } = range ?? {};
  const times = `time>=${Math.max(from, 0) * 60}s${to === Infinity ? '' : ` AND time<${to * 60}s`}`;
  const where = (await attempt(() => client.flavour())) === '3' ? ` WHERE ${times}` : '';
  const show = `SHOW TAG VALUES FROM ${qualified(target, name)} WITH KEY = ${identifier(deviceTag)}${where}`;
  let last = '';
  for (let offset = 0; ;) {
    const statement = `${show} LIMIT ${pageSize + 1} OFFSET ${offset}`;
    const [result] = await attempt(() => client.query(target, [statement]));
    // InfluxDB 3 lists null for the points that lack the tag.
    const ids = result.flatMap(({ values = [] }) => values.map(([, id]) => String(id ?? '')));
    if (offset > 0 && (ids.length === 0 || compareDeviceIds(ids[0], last) > 0)) {
      offset -= pageSize;
      continue;
    }
    for (const id of ids) if (compareDeviceIds(id, last) > 0) yield (last = id);
    if (ids.length <= pageSize) return;
    offset += pageSize;
  }
}

/** The ids of several sorted lists, in order, each once. */
async function* mergeDeviceIds(
  lists: readonly AsyncIterator<string, unknown>[],
): AsyncGenerator<string, undefined> {
  const next = async (list: AsyncIterator<string, unknown>): Promise<string | undefined> => {
    const step = await list.next();
    return step.done ? undefined : step.value;
  };
  const heads = await Promise.all(lists.map(next));
  for (;;) {
    const least = heads
      .filter((id) => id !== undefined)
      .sort(compareDeviceIds)
      .at(0);
    if (least === undefined) return;
    yield least;
    for (const [index, list] of lists.entries()) {
      if (heads[index] === least) heads[index] = await next(list);
    }
  }
}

/** Each device that any of the measurements holds, in `compareDeviceIds` order. */
export function listDevices(
  measurements: readonly InfluxMeasurement[],
  options?: ListOptions,
): AsyncGenerator<string, undefined> {
  return mergeDeviceIds(measurements.map((measurement) => devicesIn(measurement, options)));
}

/** The values of the device tag in one measurement, which is what `max-values-per-tag` caps. */
export async function countDevices(measurement: InfluxMeasurement): Promise<number> {
  let count = 0;
  const ids = devicesIn(measurement);
  while (!(await ids.next()).done) count++;
  return count;
}
