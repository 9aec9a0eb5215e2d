export * from './admin';
export {
  type Client,
  CLIENT_SETTINGS,
  type ClientSettings,
  connect,
  createClient,
  fullName,
  type SubscriberApi,
} from './client';
export { Added, fitValue, unwrap, wrap } from './envelope';
export { explained, Status, statusOf, within } from './errors';
export { isProbe, type ProbeRecord } from './probe';
export { type OutgoingMessage, Publisher } from './publisher';
export { TopicSpillway } from './spillway';
export { Subscriber } from './subscriber';
