export type Attributes = Readonly<Record<string, string>>;

export interface Seconds {
  readonly seconds: number;
  readonly nanos?: number;
}

export interface Draft {
  readonly data: Buffer;
  readonly attributes: Attributes;
  readonly orderingKey: string;
}

/** In the shape of the proto, so that it is sent as it is kept. */
export interface Message extends Draft {
  readonly messageId: string;
  readonly publishTime: Seconds;
}

export interface Received {
  readonly ackId: string;
  readonly message: Message;
  readonly deliveryAttempt: number;
}

export interface MessageTransform {
  javascriptUdf?: { functionName: string; code: string };
  disabled?: boolean;
}

export interface TopicConfig {
  name: string;
  messageRetentionDuration?: Seconds | null;
  schemaSettings?: { schema: string; encoding?: 'JSON' | 'BINARY' } | null;
  messageTransforms?: MessageTransform[];
}

export interface SubscriptionConfig {
  name: string;
  topic: string;
  ackDeadlineSeconds?: number;
  messageRetentionDuration?: Seconds | null;
  expirationPolicy?: { ttl?: Seconds | null } | null;
  filter?: string;
  enableMessageOrdering?: boolean;
  enableExactlyOnceDelivery?: boolean;
  deadLetterPolicy?: { deadLetterTopic: string; maxDeliveryAttempts?: number } | null;
  messageTransforms?: MessageTransform[];
  pushConfig?: { pushEndpoint?: string } | null;
  bigqueryConfig?: { table: string } | null;
  cloudStorageConfig?: { bucket: string } | null;
  bigtableConfig?: { table: string } | null;
  detached?: boolean;
}

export interface LeaseOptions {
  /** No lease lasts longer, whatever the client asks for, so a live client's leases lapse too. */
  maxLeaseMs?: number;
  /** How long a closed stream's leases last. Unset, they run their full time, as when hosted. */
  closedStreamLeaseMs?: number;
  /** A stream on which the client sends nothing for this long is ended. Unset, 75 s as when hosted. */
  quietStreamMs?: number;
}
