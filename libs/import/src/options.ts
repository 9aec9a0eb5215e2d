import type { Field, Zone } from '#readings';

export const REPEATED_HOUR_CHOICES = ['first', 'second', 'in-order'] as const;
export type DecimalMark = '.' | ',';
export type Pair = readonly [name: string, value: string];

/** What the user chooses about an import. docs/replay.md describes each. */
export interface ImportChoices {
  readonly rate?: number;
  readonly speed?: number;
  readonly shiftToNow?: boolean;
  readonly device?: string;
  readonly deviceColumn?: string;
  readonly time?: string;
  readonly timeFormat?: string;
  readonly field?: readonly Pair[];
  readonly tag?: readonly Pair[];
  readonly attribute?: readonly Pair[];
  readonly decimal?: DecimalMark;
  readonly repeatedHour?: (typeof REPEATED_HOUR_CHOICES)[number];
}

/** The choices, with the settings that bear on reading a file. */
export interface ImportOptions extends ImportChoices {
  readonly zone: Zone | undefined;
  readonly usageFields: readonly Pick<Field, 'name' | 'fn'>[];
  readonly deviceTag: string;
  readonly nowMs: number;
}
