import { Redis } from 'ioredis';
import { BUDGET_SCRIPT, type BudgetRequest, GRANT_LIFE_MS, type Reply } from './script';

declare module 'ioredis' {
  interface Redis {
    sluiceBudget(key: string, ...values: (string | number)[]): Promise<Reply>;
  }
}

const CONNECT_TIMEOUT_MS = 2000;
const RECONNECT_DELAY_MS = 400;

/** Makes a client whose commands are answered soon or fail. None is queued or sent twice. */
export function createRedis(url: string): Redis {
  return new Redis(url, {
    lazyConnect: true,
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    commandTimeout: GRANT_LIFE_MS,
    connectTimeout: CONNECT_TIMEOUT_MS,
    // A frozen server never closes its end of the connection, so that is not waited for.
    disconnectTimeout: 100,
    retryStrategy: () => RECONNECT_DELAY_MS,
    scripts: { sluiceBudget: { lua: BUDGET_SCRIPT, numberOfKeys: 1 } },
  });
}

/** Runs the script on the budget that a key holds. */
export function askBudget(
  redis: Redis,
  key: string,
  workerId: string,
  request: BudgetRequest,
): Promise<Reply> {
  const { action, rate, burstSeconds, live = 0, backfill = 0, most = 0 } = request;
  return redis.sluiceBudget(key, action, workerId, rate, burstSeconds, live, backfill, most);
}

/** Gives the URL without its credentials. */
export function addressOf(url: string): string {
  const { protocol, host, pathname } = new URL(url);
  return `${protocol}//${host}${pathname}`;
}

/** Gives a text that is safe to log. The error itself may hold the password, in its command. */
export function reasonOf(error: unknown, redis: Redis): string {
  const { message, code, name } = error as NodeJS.ErrnoException;
  if (name === 'ParserError') {
    return 'what answers there is not Redis; check the host and port of REDIS_URL';
  }
  // Node's error for a host with several addresses has no message.
  const reason = message || (code ?? name);
  const { password } = redis.options;
  return password ? reason.replaceAll(password, '***') : reason;
}
