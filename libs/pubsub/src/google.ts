import type * as Google from '@google-cloud/pubsub';

/** Loads Google's library when it is first needed, so that an application that only reads usage never does. */
export function google(): typeof Google {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- `import()` would make every caller asynchronous
  return require('@google-cloud/pubsub') as typeof Google;
}
