export { Admin, deadLetterSubscriptionOf, type SubscriptionFacts } from './admin/admin';
export { checkPubsub, type CheckReport, PAUSE_NEEDS_SPILLWAY } from './admin/check';
export { planSetup, rolesOf, SETUP_SETTINGS, type SetupOptions } from './admin/setup';
