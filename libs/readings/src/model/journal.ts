// The journal keeps every version of a reading as a point of its own. The version is in the point's
// nanoseconds, so versions sort by publish time and a redelivery overwrites itself. This is a stored
// format, specified in docs/journal.md.

/** A reading may be this far ahead of its publish time, so versions start that long before it. */
const HEAD_START_MS = 3_600_000;

/**
 * How many nanoseconds into its slot a reading is stored. `slotMinute` is the slot's start in epoch
 * minutes, with a fraction where slots are seconds.
 */
export function versionOf(slotMinute: number, slotSeconds: number, publishedAtMs: number): number {
  const sinceMs = publishedAtMs - Math.round(slotMinute * 60) * 1000 + HEAD_START_MS;
  return Math.min(Math.max(0, Math.floor((sinceMs * slotSeconds) / 1000)), slotSeconds * 1e9 - 1);
}

/** The earliest publish time that gives this version. */
export function publishTimeOf(slotMinute: number, slotSeconds: number, version: number): number {
  return (
    Math.round(slotMinute * 60) * 1000 - HEAD_START_MS + Math.ceil((version * 1000) / slotSeconds)
  );
}
