/** What Sluice is doing. Any provider of the application can inject it. */
export abstract class SluiceStatus {
  /** Whether messages are being taken and stored, as `/readyz` tells it. */
  abstract readonly ready: boolean;
  /** What makes Sluice unready, with a sentence for each. */
  abstract readonly down: readonly { readonly name: string; readonly problem: string }[];
  /** False only when a restart would help: Sluice has stalled, or has stopped on an error. */
  abstract readonly alive: boolean;
  /** The messages settled since the start, by outcome. All but the `returned` ones were acked. */
  abstract readonly messages: Readonly<
    Record<
      | 'stored'
      | 'empty'
      | 'skipped'
      | 'discarded'
      | 'spilled'
      | 'cancelled'
      | 'dead-lettered'
      | 'returned',
      number
    >
  >;
  /** The points of the messages that are in the bucket now, by lane. */
  abstract readonly heldPoints: Readonly<Record<'live' | 'backfill', number>>;

  /** Sluice's metrics in Prometheus's text format, which can be appended to the application's. */
  abstract metrics(): Promise<string>;
}
