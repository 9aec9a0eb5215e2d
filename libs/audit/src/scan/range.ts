/** Epoch minutes: `from` is included and `to` is not. */
export interface Range {
  readonly from: number;
  readonly to: number;
}
