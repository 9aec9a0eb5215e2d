import type { Log } from '#common';
import { type Decoded, FORMAT_ATTRIBUTE, isSampled, NOTHING, type RawMessage } from '#readings';

/** One reading is counted, since the message is not opened to see how many it has. */
const UNSAMPLED: Decoded = { ...NOTHING, unsampled: 1 };

/** Saves the mapping of messages that sampling would discard, where `deviceId` gives their device. */
export class AttributeSampler {
  constructor(
    private percent: number | undefined,
    private readonly log: Log,
  ) {}

  /** Gives the final result of a message that need not be mapped. */
  skip(message: RawMessage): Decoded | undefined {
    if (this.percent === undefined) return undefined;
    const deviceId = deviceOf(message);
    return deviceId === undefined || isSampled(deviceId, this.percent) ? undefined : UNSAMPLED;
  }

  /** A mapping may take its devices from elsewhere. Once it does, the attribute is not trusted. */
  check(message: RawMessage, decoded: Decoded): void {
    if (this.percent === undefined || decoded === UNSAMPLED) return;
    const deviceId = deviceOf(message);
    const agrees =
      decoded.unsampled === 0 && decoded.runs.every(({ series }) => series.deviceId === deviceId);
    if (deviceId === undefined || agrees) return;
    this.percent = undefined;
    this.log.warn(
      { deviceId },
      'The mapping gave another device than the attribute deviceId, so from now on messages are mapped before they are sampled',
    );
  }
}

/** A message in Sluice's own form is not mapped, and its body may name another device. */
function deviceOf({ attributes }: RawMessage): string | undefined {
  return attributes[FORMAT_ATTRIBUTE] === 'json' ? undefined : attributes.deviceId;
}
