/** What `sluice setup` did about one thing. */
export interface Step {
  readonly kind: 'pubsub' | 'topic' | 'subscription' | 'influxdb' | 'retention';
  readonly name: string;
  readonly outcome:
    'exists' | 'created' | 'would-create' | 'set' | 'would-set' | 'skipped' | 'failed';
  readonly detail?: string;
}

export type Result = Pick<Step, 'outcome' | 'detail'>;

/** A failure is reported with the rest, so that one run shows all that is wrong. */
export async function step(
  kind: Step['kind'],
  name: string,
  work: () => Promise<Result>,
): Promise<Step> {
  try {
    return { kind, name, ...(await work()) };
  } catch (error) {
    return { kind, name, outcome: 'failed', detail: (error as Error).message };
  }
}
