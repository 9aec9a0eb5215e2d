import type { protos } from '@google-cloud/pubsub';
import type { Clock } from '#common';
import { type Channel, routedTo, type StreamCall } from './client';
import { google } from './google';
import { Amount, type StreamCounts } from './leases';

export type PubsubMessage = Omit<protos.google.pubsub.v1.PubsubMessage, 'toJSON'>;

/** The generated type lets every field be missing, but decoding fills in the defaults. */
export interface PullResponse {
  readonly receivedMessages: readonly { readonly ackId: string; readonly message: PubsubMessage }[];
  readonly subscriptionProperties: { readonly exactlyOnceDeliveryEnabled: boolean } | null;
}

/** How long the server has to end a stream that was half-closed, before it is cancelled. */
const END_TIMEOUT_MS = 5000;
/** The service ends a stream on which the client has sent nothing for about 75 s. */
const PING_MS = 30_000;
/** The version of the protocol in which the service answers each ping with an empty response. */
const PROTOCOL_VERSION = 1;

export interface StreamOptions {
  readonly channel: Channel;
  readonly subscription: string;
  /** The same for all of a subscriber's streams, so that the service takes each for a successor. */
  readonly clientId: string;
  readonly ackDeadlineSeconds: number;
  /** The server sends no more while this much of what the stream brought is outstanding. */
  readonly allowance: Amount;
  readonly clock: Clock;
  readonly onResponse: (response: PullResponse) => void;
}

/** One streaming pull. Its flow control is its own, and is fixed when it opens. */
export class Stream implements StreamCounts {
  readonly allowance: Amount;
  readonly held = new Amount();
  readonly postponed = new Amount();
  readonly openedAtMs: number;
  /** When it last brought a message, or was seen to have no room for one. */
  busyAtMs: number;
  /** Resolves after the last response, with the error that ended the stream if there was one. */
  readonly ended: Promise<unknown>;
  /** Whether this side has asked for the end. */
  stopped = false;
  private readonly call: StreamCall;
  private cancelPing: () => void;

  constructor(private readonly options: StreamOptions) {
    this.allowance = options.allowance;
    this.openedAtMs = this.busyAtMs = options.clock.monotonicMs();
    const { StreamingPullRequest, StreamingPullResponse } = google().protos.google.pubsub.v1;
    // The client's own `streamingPull` copies each decoded response into plain objects, and passes
    // them through a second buffer, whose contents are dropped when the stream ends with an error.
    this.call = options.channel.makeBidiStreamRequest(
      '/google.pubsub.v1.Subscriber/StreamingPull',
      (request) => Buffer.from(StreamingPullRequest.encode(request).finish()),
      (bytes) => StreamingPullResponse.decode(bytes),
      routedTo(options.subscription),
    );
    this.ended = new Promise((resolve) => {
      let failure: unknown;
      const end = (): void => {
        this.cancelPing();
        resolve(failure);
      };
      this.call.on('error', (error) => (failure ??= error));
      this.call.on('end', end).on('close', end);
    });
    this.call.on('data', (response: PullResponse) => {
      if (response.receivedMessages.length > 0) this.busyAtMs = options.clock.monotonicMs();
      options.onResponse(response);
    });
    this.call.write({
      subscription: options.subscription,
      streamAckDeadlineSeconds: options.ackDeadlineSeconds,
      maxOutstandingMessages: this.allowance.messages,
      maxOutstandingBytes: this.allowance.bytes,
      clientId: options.clientId,
      protocolVersion: PROTOCOL_VERSION,
    });
    this.cancelPing = this.pingSoon();
  }

  /**
   * Half-closes the stream, so that the responses on their way still arrive. Cancelling would leave
   * their messages leased to no one, which costs each a delivery attempt.
   */
  stop(): void {
    if (this.stopped) return;
    this.stopped = true;
    this.cancelPing();
    this.call.end();
    void this.ended.then(this.options.clock.after(END_TIMEOUT_MS, () => this.call.cancel()));
  }

  private pingSoon(): () => void {
    return this.options.clock.after(PING_MS, () => {
      this.call.write({});
      this.cancelPing = this.pingSoon();
    });
  }
}
