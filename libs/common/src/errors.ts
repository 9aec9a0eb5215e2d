/** The kinds of error that a caller may want to tell apart. The list is closed. */
export type ErrorCode =
  'bad-usage' | 'bad-settings' | 'bad-input' | 'store-failed' | 'pubsub-failed';

/**
 * The base of every error that Sluice throws on purpose. Its message says what was wrong, with
 * which value, and what to do about it. Any other error is a bug.
 */
export class SluiceError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A command was given flags that are wrong, or that do not go together. */
export class UsageError extends SluiceError {
  constructor(message: string, options?: ErrorOptions) {
    super('bad-usage', message, options);
  }
}

/** A file or a message cannot be read as it is. */
export class InputError extends SluiceError {
  constructor(message: string, options?: ErrorOptions) {
    super('bad-input', message, options);
  }
}
