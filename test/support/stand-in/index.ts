export { status as GrpcStatus } from '@grpc/grpc-js';
export type { Fault, Rpc } from './faults';
export { bytesOf, PROJECT_ID, type PublishOptions, StandIn } from './stand-in';
export type { Subscription as StandInSubscription } from './subscription';
export type {
  Attributes,
  LeaseOptions,
  Message as StandInMessage,
  SubscriptionConfig,
} from './types';
