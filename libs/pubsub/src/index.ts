export * from './admin';
export {
  type Client,
  CLIENT_SETTINGS,
  type ClientSettings,
  createClient,
  fullName,
} from './client';
export { Added, fitValue, unwrap, wrap } from './envelope';
export { explained, Status, statusOf, within } from './errors';
export { connect, type SubscriberApi } from './internals';
export { type OutgoingMessage, Publisher } from './publisher';
export { TopicSpillway } from './spillway';
export { Subscriber } from './subscriber';
