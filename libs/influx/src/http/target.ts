/** An InfluxDB bucket, as the 1.x endpoints address it. */
export interface Target {
  /** The setting that names it, and its value. */
  readonly setting: string;
  readonly name: string;
  readonly db: string;
  readonly rp: string | undefined;
}

export function targetOf(name: string, setting = 'INFLUXDB_BUCKET'): Target {
  const parts = name.split('/');
  return { setting, name, db: parts[0], rp: parts.at(1) };
}
