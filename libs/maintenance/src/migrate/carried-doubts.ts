// Format 2 stored a hint at each odd reading of a register, and worked its event out when asked. A
// migration stores the events themselves. Where it cannot judge a reading, the hint becomes one.
import { cellsOfEvent, encodeEvents, type Run, type Series, tagsOf } from '#readings';
import { registerFields } from '#registers';
import { countIn, type Piece } from '#rollup';
import type { Measurement, RawPoint } from '#storage';
import type { Shard } from '../shard';

const NS_PER_MINUTE = 60_000_000_000n;

export const hintsOf = ({ admin, settings }: Shard): Measurement => ({
  bucket: admin.measurementOf('events').bucket,
  name: `${settings.MEASUREMENT_PREFIX}_hints`,
});

interface Seam {
  readonly rules: { readonly meaningFrom: number };
  readonly bookedTwiceAt?: number;
}

const minuteOf = ({ timeNs }: RawPoint): number => Number(timeNs / NS_PER_MINUTE);

/** The `unchecked` events of a batch of devices. */
export class CarriedDoubts {
  readonly rows: Run[] = [];

  private constructor(
    private readonly shard: Shard,
    private readonly seam: Seam,
    private readonly hints: readonly RawPoint[],
  ) {
    for (const hint of hints) if (minuteOf(hint) < seam.rules.meaningFrom) this.carry(hint);
  }

  static async read(
    shard: Shard,
    deviceIds: readonly string[],
    seam: Seam,
  ): Promise<CarriedDoubts> {
    const { reader, admin } = shard;
    const selection = { deviceIds, from: -Infinity, to: Infinity };
    const hints: RawPoint[] = [];
    for (let afterNs: bigint | undefined, more = registerFields(reader.layout).length > 0; more;) {
      const page = await reader.paced(1, () => admin.page(hintsOf(shard), selection, afterNs));
      for (const hint of page) {
        hints.push(hint);
        if (hint.timeNs >= (afterNs ?? hint.timeNs)) afterNs = hint.timeNs;
      }
      more = page.length > 0;
    }
    return new CarriedDoubts(shard, seam, hints);
  }

  /** After the seam, a hint is carried only if the readings that it was about may be gone. */
  meet({ range, series }: Piece): void {
    const inRange = (minute: number): boolean => minute >= range.from && minute < range.to;
    const { bookedTwiceAt = NaN } = this.seam;
    for (const one of series) {
      for (const hint of this.hints.filter(({ key }) => key === one.series.key)) {
        const from = minuteOf(hint);
        if (inRange(from) && one.registersUnsure({ from, to: from + 1 })) this.carry(hint);
      }
      if (
        !inRange(bookedTwiceAt) ||
        countIn(one.best[0], { from: bookedTwiceAt, to: bookedTwiceAt + 1 }) === 0
      )
        continue;
      this.add(one.series, registerFields(this.shard.reader.layout), bookedTwiceAt);
    }
  }

  private carry(hint: RawPoint): void {
    const { layout } = this.shard.reader;
    const series = { key: hint.key, deviceId: tagsOf(hint.key)[layout.deviceTag] };
    const fields = registerFields(layout).filter((field) =>
      hint.fields.has(layout.fields[field].name),
    );
    this.add(series, fields, minuteOf(hint));
  }

  private add(series: Series, fields: readonly number[], minute: number): void {
    const event = {
      kind: 'unchecked',
      series,
      minute,
      from: minute,
      to: minute + 1,
      amount: 0,
      readings: 1,
    } as const;
    const cells = fields.map((field) => cellsOfEvent({ ...event, field }));
    this.rows.push(encodeEvents(this.shard.reader.layout.fields, series, cells));
  }
}
