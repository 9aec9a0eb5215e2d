/** The injection tokens of the ports, and of other providers that are not classes of this app. */
export const OPTIONS = Symbol('options');
export const LOG = Symbol('log');
export const PUBSUB_CLIENT = Symbol('Pub/Sub client');
export const DEAD_LETTERS = Symbol('dead letters');
