/** How what was found stands against one of a case's expected files. */
export interface Comparison {
  /** Lines that were expected and not found begin with `-`, and the reverse with `+`. */
  readonly differences: readonly string[];
  /** The lines with which the file would pass. */
  readonly passingLines: readonly string[];
}
