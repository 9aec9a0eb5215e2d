import { InputError } from '#common';
import {
  type Cell,
  deleteDevices,
  escapeMeasurement,
  fieldTypes,
  fromDevices,
  type InfluxNode,
  type InfluxStore,
  listMeasurements,
  listPolicies,
  messageOf,
  type Target,
} from '#influx';
import { quoteText, seriesKey } from '#readings';

// A move takes points as they are stored, not as the settings describe them: fields that have
// left USAGE_FIELDS, and what other programs added, would otherwise be lost.

/** One measurement in one InfluxDB bucket. */
export interface Table {
  /** Any tier that is kept in the same InfluxDB bucket. It is how the store finds that bucket. */
  readonly tier: number;
  readonly measurement: string;
  readonly types: ReadonlyMap<string, string>;
}

export interface Point {
  /** The tags, as line protocol writes them. */
  readonly tags: string;
  readonly timeNs: bigint;
  readonly fields: ReadonlyMap<string, Cell>;
}

/** Some devices' points from an epoch minute on. */
export interface Selection {
  readonly table: Table;
  readonly deviceIds: readonly string[];
  readonly fromMinute: number;
}

/** A reply holds at most this many rows of each series. */
const PAGE_ROWS = 2000;

export const prefixOf = ({ layout }: InfluxStore): string =>
  layout.marksMeasurement.replace(/_writers$/, '');

/** The adapter's functions take a node and a tier. This gives a node whose tiers are the tables. */
export function viewOf(
  store: InfluxStore,
  tables: readonly Omit<Table, 'types'>[],
  change: Partial<Target> = {},
): InfluxNode {
  const [minutes] = store.layout.resolutions;
  const resolutions = tables.map(({ measurement }) => ({ ...minutes, measurement }));
  return {
    client: store.client,
    layout: { ...store.layout, resolutions },
    targetOf: (index) => ({ ...store.targetOf(tables[Number(index)].tier), ...change }),
  };
}

/** Finds every tier that holds something, with the journal and hints, whatever the settings are now. */
export async function tablesOf(store: InfluxStore): Promise<Table[]> {
  const configured = store.layout.resolutions.map(({ measurement }) => measurement);
  const isResolution = (name: string): boolean =>
    configured.includes(name) ||
    name.replace(/_(\d+[mhd]|journal|hints)$/, '_') === `${prefixOf(store)}_`;
  const apart = configured.length > 1 && store.targetOf(1).name !== store.targetOf(0).name;
  const tables: Table[] = [];
  for (const tier of apart ? [0, 1] : [0]) {
    const names = await listMeasurements(store.client, store.targetOf(tier));
    for (const measurement of names.filter(isResolution)) {
      const types = new Map<string, string>();
      for (const [name, found] of await fieldTypes(viewOf(store, [{ tier, measurement }]), 0)) {
        // A query casts one type to the other, and does not say which points it did that to.
        if (new Set(found).size > 1) {
          throw new InputError(
            `InfluxDB at ${store.client.url} has the field ${JSON.stringify(name)} of ${measurement} as ${found.join(' and ')} in different periods, so a copy could not keep its types. Rewrite it as one type first`,
          );
        }
        types.set(name, found[0]);
      }
      if (types.size > 0) tables.push({ tier, measurement, types });
    }
  }
  return tables;
}

function sourceOf(store: InfluxStore, selection: Selection, change?: Partial<Target>): string {
  const { table, deviceIds, fromMinute } = selection;
  return fromDevices(viewOf(store, [table], change), 0, deviceIds, fromMinute, Infinity);
}

/** Parses a time such as `2026-07-01T00:00:00.25Z`. */
function nanosecondsOf(time: string): bigint {
  const fraction = time.slice(20, -1).padEnd(9, '0');
  return BigInt(Date.parse(`${time.slice(0, 19)}Z`)) * 1_000_000n + BigInt(fraction);
}

/** Times are asked for as text, because a JavaScript number would round their nanoseconds. */
async function select(store: InfluxStore, selection: Selection, rest: string): Promise<Point[]> {
  const [result] = await store.client.query(
    store.targetOf(selection.table.tier),
    [`SELECT *::field ${sourceOf(store, selection)} ${rest}`],
    { exactTimes: true },
  );
  return result.flatMap(({ tags = {}, columns, values = [] }) => {
    const key = seriesKey(tags);
    return values.map((row) => {
      const fields = new Map<string, Cell>();
      for (let at = 1; at < row.length; at++)
        if (row[at] !== null) fields.set(columns[at], row[at]);
      return { tags: key, timeNs: nanosecondsOf(String(row[0])), fields };
    });
  });
}

/** Reads every point once, in pages that are not empty and follow each other in time. */
export async function* readPages(
  store: InfluxStore,
  selection: Selection,
): AsyncGenerator<Point[], undefined> {
  for (let after = ''; ;) {
    const points = await select(store, selection, `${after} GROUP BY * LIMIT ${PAGE_ROWS}`);
    // The limit is per series, so the page is whole only up to where the first of them was cut.
    let cutNs: bigint | undefined;
    for (let last = PAGE_ROWS - 1; last < points.length; last++) {
      const { tags, timeNs } = points[last];
      if (tags === points[last - PAGE_ROWS + 1].tags && timeNs <= (cutNs ?? timeNs)) cutNs = timeNs;
    }
    if (points.length > 0) yield points.filter(({ timeNs }) => timeNs <= (cutNs ?? timeNs));
    if (cutNs === undefined) return;
    after = `AND time>${String(cutNs)}`;
  }
}

/** Reads what a node holds between the first and the last time of another node's page. */
export function readSpanOf(
  page: readonly Point[],
  store: InfluxStore,
  selection: Selection,
): Promise<Point[]> {
  const times = page.map(({ timeNs }) => timeNs);
  const first = String(times.reduce((a, b) => (a < b ? a : b)));
  const last = String(times.reduce((a, b) => (a > b ? a : b)));
  return select(store, selection, `AND time>=${first} AND time<=${last} GROUP BY *`);
}

/** InfluxDB counts values by field, so a series' points are taken from its fullest field. */
export async function countPoints(
  store: InfluxStore,
  selection: Selection,
  change?: Partial<Target>,
): Promise<{ deviceIds: string[]; points: number; values: number }> {
  const [result] = await store.client.query(store.targetOf(selection.table.tier), [
    `SELECT count(*) ${sourceOf(store, selection, change)} GROUP BY *`,
  ]);
  const deviceIds = result.flatMap(({ tags }) => tags?.[store.layout.deviceTag] ?? []);
  const total = { deviceIds, points: 0, values: 0 };
  for (const row of result.flatMap(({ values = [] }) => values)) {
    const counts = row.slice(1).map(Number);
    total.points += Math.max(...counts);
    total.values += counts.reduce((a, b) => a + b);
  }
  return total;
}

function encodeField({ measurement, types }: Table, name: string, value: Cell): string {
  const key = name.replace(/[,=" ]/g, '\\$&');
  if (typeof value === 'string') return `${key}=${quoteText(value)}`;
  const type = types.get(name);
  if (type === 'float' || type === 'boolean') return `${key}=${String(value)}`;
  if (type && Number.isSafeInteger(value)) {
    return `${key}=${String(value)}${type === 'unsigned' ? 'u' : 'i'}`;
  }
  const why = type ? 'is an integer too large to be read exactly' : 'is new since the start';
  throw new InputError(
    `The field ${JSON.stringify(name)} of ${measurement} ${why}, so it cannot be copied`,
  );
}

export async function writePoints(
  store: InfluxStore,
  table: Table,
  points: readonly Point[],
): Promise<void> {
  const { client } = store;
  const measurement = escapeMeasurement(table.measurement);
  const lines = points.map(({ tags, fields, timeNs }) => {
    const encoded = [...fields].map(([name, value]) => encodeField(table, name, value));
    return `${measurement},${tags} ${encoded.join(',')} ${String(timeNs)}`;
  });
  const target = store.targetOf(table.tier);
  const reply = await client.write(target, lines.join('\n'), 'ns');
  if (reply.status === 204) return;
  if (reply.status === 413 && points.length > 1) {
    await writePoints(store, table, points.slice(0, points.length >> 1));
    await writePoints(store, table, points.slice(points.length >> 1));
  } else if (reply.status === 400 || reply.status === 422) {
    const detail = `refused a copy: ${messageOf(reply)}. It needs the retention, limits and field types of the old node, and no PAST LIMIT during the move`;
    throw client.error({ kind: 'misconfigured', detail });
  } else {
    throw client.errorOf(reply, target);
  }
}

/** On 1.x a delete reaches every retention policy, so it is refused if one was not copied. */
export async function deleteCopiedDevices(
  store: InfluxStore,
  tables: readonly Table[],
  deviceIds: readonly string[],
): Promise<void> {
  const { client } = store;
  for (const table of (await store.identify()).flavour === '2.x' ? [] : tables) {
    const { tier, measurement } = table;
    const target = store.targetOf(tier);
    const copied = tables
      .filter((other) => other.measurement === measurement)
      .map((other) => store.targetOf(other.tier));
    for (const policy of await listPolicies(client, target)) {
      const rp = String(policy.name);
      const isThis = (other: Target): boolean =>
        other.db === target.db && (other.rp ? other.rp === rp : policy.default === true);
      const selection = { table, deviceIds, fromMinute: -Infinity };
      if (!copied.some(isThis) && (await countPoints(store, selection, { rp })).values > 0) {
        throw new InputError(
          `InfluxDB at ${client.url} also has moved devices in ${measurement} of ${target.db}/${rp}, which was not copied and which a delete would empty too. Move or drop those points first`,
        );
      }
    }
  }
  for (const index of tables.keys()) await deleteDevices(viewOf(store, tables), index, deviceIds);
}
