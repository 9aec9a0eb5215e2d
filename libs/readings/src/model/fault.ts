import { InputError } from '#common';

/** Why a message is dead-lettered. The list is closed, since it labels a metric. */
export const FAULT_REASONS = [
  'unreadable',
  'over-limit',
  'mapping-failed',
  'bad-shape',
  'bad-device',
  'bad-tag',
  'bad-timestamp',
  'bad-value',
  'no-fields',
  'duplicate-minute',
  'closed-period',
  'beyond-retention',
  'type-conflict',
  'series-limit',
  'point-refused',
  'rollup-refused',
] as const;
export type FaultReason = (typeof FAULT_REASONS)[number];

export interface Fault {
  readonly reason: FaultReason;
  /** What was wrong, with which value, and what to do about it. */
  readonly detail: string;
  /** The device of the reading at fault, if it is known and is not the fault itself. */
  readonly deviceId?: string;
}

/** Thrown to refuse a whole message, none of which is then stored. */
export class FaultError extends InputError {
  constructor(
    readonly reason: FaultReason,
    detail: string,
    options?: ErrorOptions,
  ) {
    super(detail, options);
  }
}
