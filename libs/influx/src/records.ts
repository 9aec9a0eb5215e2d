import { SharedTask } from '#common';
import { quoteText, seriesKey } from '#readings';
import type { Buckets, Entry, EntryFields, RecordStore } from '#storage';
import { targetsOf } from './admin/access';
import { learnKeepMinutes, listPolicies } from './retention/policy';
import { writeFaultOf } from './http/errors';
import { hasPolicies } from './http/identity';
import { recordsOf, type ResultSeries } from './http/results';
import { type Target, targetOf } from './http/target';
import { type InfluxNode, measurementOf } from './http/node';
import { field, identifier, qualified } from './http/influxql';
import { hasPoints, prefixOf } from './read/schema';
import { escapeMeasurement } from './write/lines';

const SAMPLED_SERIES = 5;
/** Days are the likeliest to move, and two zones may agree for half of the year. */
const SAMPLED_POINTS = 400;

function entriesOf(result: readonly ResultSeries[]): Entry[] {
  const entries = result.flatMap((series) =>
    recordsOf([series]).map(({ time, ...cells }) => ({
      group: series.tags?.group ?? '',
      atMs: Date.parse(String(time)),
      fields: Object.fromEntries(
        Object.entries(cells).filter(([, cell]) => cell !== null),
      ) as EntryFields,
    })),
  );
  return entries.sort((a, b) => a.atMs - b.atMs);
}

/**
 * Where frequent entries go, such as heartbeats. InfluxDB 3 fails a query that opens many files, and
 * makes a file for every ten minutes in which a measurement is written. It has no limit on series,
 * so there they are kept apart from the control record, which is searched over all time.
 */
export async function signalsMeasurement(node: InfluxNode): Promise<string> {
  return `${prefixOf(node)}_layout${(await node.client.flavour()) === '3' ? '_signals' : ''}`;
}

/** The `RecordStore` of one InfluxDB server. */
export class InfluxRecords implements RecordStore {
  readonly url: string;
  readonly measurement: string;
  readonly home: string;
  /** The minutes' InfluxDB bucket, and then the rollups' if that is another. */
  private readonly targets: readonly Target[];
  private readonly naming = new SharedTask(() => this.readNames());

  constructor(private readonly node: InfluxNode) {
    this.url = node.client.url;
    // Every database that 0.1 rolled up has this measurement's series, however full it is.
    this.measurement = `${prefixOf(node)}_layout`;
    this.targets = targetsOf(node);
    this.home = this.targets[this.targets.length - 1].name;
  }

  nowMs(): number {
    return this.node.client.nowMs();
  }

  async buckets(): Promise<Buckets> {
    const { own } = this.naming.lastResult ?? (await this.naming.recent(0));
    return { minutes: own[0], rollups: own[own.length - 1] };
  }

  async formerDefaults(): Promise<string[]> {
    const { own, policies } = this.naming.lastResult ?? (await this.naming.recent(0));
    return [...new Set(policies)].filter((name) => !own.includes(name));
  }

  keepMinutes(bucket: string): Promise<number | undefined> {
    return learnKeepMinutes(this.node, this.targetNamed(bucket));
  }

  async canDelete(): Promise<boolean> {
    return hasPolicies(await this.node.client.flavour());
  }

  async append(bucket: string, group: string, fields: EntryFields): Promise<boolean> {
    const { client } = this.node;
    const target = this.targetNamed(bucket);
    const measurement = escapeMeasurement(await this.measurementFor(Object.keys(fields)));
    const values = Object.entries(fields).map(
      ([name, value = '']) =>
        `${name}=${typeof value === 'number' ? `${value}i` : quoteText(value)}`,
    );
    // With a coarser precision, two entries could get the same time and overwrite each other.
    const reply = await client.write(
      target,
      `${measurement},${seriesKey({ group })} ${values.join()}`,
      'ns',
    );
    if (reply.status === 204) return true;
    const refusal = writeFaultOf(reply, { lines: 1, oneSeries: true });
    if (refusal?.fault.reason === 'series-limit') return false;
    throw client.errorOf(reply, target);
  }

  async read(bucket: string, names: readonly string[], seconds?: number): Promise<Entry[]> {
    const target = this.targetNamed(bucket);
    const source = qualified(target, await this.measurementFor(names));
    const since = seconds === undefined ? 'time >= 0s' : `time > now() - ${Math.ceil(seconds)}s`;
    const statement = `SELECT ${names.map(identifier).join()} FROM ${source} WHERE ${since} GROUP BY "group"`;
    return this.select(target, statement);
  }

  readFormerPlacements(): Promise<Entry[]> {
    const source = qualified(this.targets[0], `${prefixOf(this.node)}_placement`);
    return this.select(this.targets[0], `SELECT * FROM ${source} WHERE time >= 0s`);
  }

  hasPoints(tier: number, column?: string, bucket?: string): Promise<boolean> {
    const own = measurementOf(this.node, tier);
    return hasPoints(bucket === undefined ? own : { ...own, target: targetOf(bucket) }, column);
  }

  async sampleMinutes(tier: number, column: string): Promise<number[][]> {
    const { client, target, name } = measurementOf(this.node, tier);
    const [result] = await client.query(target, [
      `SELECT ${field(column)} FROM ${qualified(target, name)} GROUP BY * ORDER BY time DESC LIMIT ${SAMPLED_POINTS} SLIMIT ${SAMPLED_SERIES}`,
    ]);
    return result.map(({ values = [] }) => values.map(([seconds]) => Number(seconds) / 60));
  }

  private async select(target: Target, statement: string): Promise<Entry[]> {
    const [result] = await this.node.client.query(target, [statement], { exactTimes: true });
    return entriesOf(result);
  }

  /** An error names the setting that gave the InfluxDB bucket. */
  private targetNamed(bucket: string): Target {
    const target = targetOf(bucket);
    const { setting } = this.targets.find(({ db }) => db === target.db) ?? target;
    return { ...target, setting };
  }

  private async measurementFor(names: readonly string[]): Promise<string> {
    return names.includes('revision') ? this.measurement : signalsMeasurement(this.node);
  }

  /** Gives each target's full name, and every policy of a database whose default one is a target. */
  private async readNames(): Promise<{ own: string[]; policies: string[] }> {
    const own: string[] = [];
    const policies: string[] = [];
    for (const target of this.targets) {
      const byDefault = !target.rp && (await this.canDelete());
      const rows = byDefault ? await listPolicies(this.node.client, target) : [];
      const names = rows.map(({ name }) => `${target.db}/${String(name)}`);
      own.push(names.find((_, index) => rows[index].default) ?? target.name);
      policies.push(...names);
    }
    return { own, policies };
  }
}
