export { Admin, deadLetterSubscriptionOf, type SubscriptionFacts } from './admin/admin';
export { checkPubsub, type CheckReport, PAUSE_NEEDS_SPILLWAY } from './admin/check';
export { planSetup, rolesOf, SETUP_SETTINGS, type SetupOptions } from './admin/setup';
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
