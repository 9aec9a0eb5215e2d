export {
  Admin,
  deadLetterSubscriptionOf,
  type SubscriptionSettings,
  takesFrom,
  topicOf,
  type TopicSettings,
} from './admin';
export { type Client, CLIENT_SETTINGS, createClient, fullName } from './client';
export { Added, fitValue, unwrap, wrap } from './envelope';
export { explained, Status, statusOf, within } from './errors';
export { isProbe, type ProbeRecord } from './probe';
export { type OutgoingMessage, Publisher } from './publisher';
export { drainProblem, PAUSE_NEEDS_SPILLWAY, TopicSpillway } from './spillway';
export { Subscriber } from './subscriber';
