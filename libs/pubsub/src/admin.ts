export { Admin, deadLetterSubscriptionOf, type SubscriptionFacts } from './admin/admin';
export { checkPubsub, type CheckReport } from './admin/check';
export { planSetup, SETUP_SETTINGS, type SetupOptions } from './admin/setup';
