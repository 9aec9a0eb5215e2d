import { addressOf, askBudget, createRedis, reasonOf } from './connection';

export interface RedisProbe {
  /** The URL without its credentials. */
  readonly address: string;
  /** Undefined when a worker could share a budget there. */
  readonly problem?: string;
}

/**
 * Runs the workers' script on a key of its own, since a server can answer a ping and still forbid
 * scripts or be a read-only replica. The key expires by itself. It never rejects.
 */
export async function probeRedis(url: string): Promise<RedisProbe> {
  const redis = createRedis(url);
  const address = addressOf(url);
  // The error event has the cause, while the rejection says only that the connection closed.
  let cause: unknown;
  redis.on('error', (error) => (cause ??= error));
  try {
    await redis.connect();
    await askBudget(redis, 'sluice:probe', 'probe', { action: 'leave', rate: 1, burstSeconds: 0 });
    return { address };
  } catch (error) {
    return { address, problem: reasonOf(cause ?? error, redis) };
  } finally {
    redis.disconnect();
  }
}
