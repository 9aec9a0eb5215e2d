/** A point, with its tags among its fields. `time` is in epoch seconds. */
export type Row = Record<string, string | number | boolean | null> & { time: number };

export interface Series {
  readonly name: string;
  readonly tags?: Record<string, string>;
  readonly columns: string[];
  readonly values?: Row[string][][];
}

export const quoteName = (name: string): string => `"${name.replace(/["\\]/g, '\\$&')}"`;

/** Plain HTTP, sharing no code with the product, so that it can check the product. */
export class InfluxClient {
  constructor(
    readonly url: string,
    /** The value of the Authorization header. */
    readonly authorization?: string,
  ) {}

  /** `bucket` is `database` or `database/retention-policy`; '' for statements that need none. */
  async query(bucket: string, statement: string): Promise<Row[]> {
    return (await this.series(bucket, statement)).flatMap(({ tags, columns, values = [] }) =>
      values.map((row) => ({ ...tags, ...Object.fromEntries(columns.map((c, i) => [c, row[i]])) })),
    ) as Row[];
  }

  /** As the server gives them. A long series comes in several pieces. */
  async series(bucket: string, statement: string): Promise<Series[]> {
    // Chunked replies are exempt from `max-row-limit`.
    const form = new URLSearchParams({ q: statement });
    const text = await this.post('query', bucket, { epoch: 's', chunked: 'true' }, form);
    return text
      .split('\n')
      .filter(Boolean)
      .flatMap((chunk) => (JSON.parse(chunk) as Reply).results ?? [])
      .flatMap(({ error, series = [] }) => {
        if (error !== undefined) throw new Error(`InfluxDB refused ${statement}: ${error}`);
        return series;
      });
  }

  /** Line protocol, by default with times in epoch seconds. */
  async write(bucket: string, lines: string | readonly string[], precision = 's'): Promise<void> {
    const body = typeof lines === 'string' ? lines : lines.join('\n');
    await this.post('write', bucket, { precision }, body);
  }

  /** Every point of a measurement, by series and then by time. */
  points(bucket: string, measurement: string): Promise<Row[]> {
    return this.query(bucket, `SELECT * FROM ${quoteName(measurement)} GROUP BY *`);
  }

  async count(bucket: string, measurement: string, field = 'usage'): Promise<number> {
    return this.total('count', bucket, measurement, field);
  }

  async sum(bucket: string, measurement: string, field = 'usage'): Promise<number> {
    return this.total('sum', bucket, measurement, field);
  }

  private async total(fn: string, bucket: string, measurement: string, field: string) {
    const statement = `SELECT ${fn}(${quoteName(field)}) FROM ${quoteName(measurement)}`;
    return Number((await this.query(bucket, statement)).at(0)?.[fn] ?? 0);
  }

  private async post(
    path: string,
    bucket: string,
    params: Record<string, string>,
    body: string | URLSearchParams,
  ): Promise<string> {
    const [db, rp = ''] = bucket.split('/');
    const search = new URLSearchParams({ db, rp, ...params }).toString();
    // A kept connection would be dead after a restart of the server.
    const headers: Record<string, string> = { connection: 'close' };
    if (this.authorization) headers.authorization = this.authorization;
    const response = await fetch(`${this.url}/${path}?${search}`, {
      method: 'POST',
      headers,
      body,
    });
    const text = await response.text();
    if (!response.ok)
      throw new Error(`InfluxDB answered /${path} with ${response.status}: ${text}`);
    return text;
  }
}

interface Reply {
  readonly results?: { error?: string; series?: Series[] }[];
}
