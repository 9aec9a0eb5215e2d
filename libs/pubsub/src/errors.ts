import { SluiceError } from '#common';

/** The gRPC status codes that Sluice tells apart. */
export const Status = {
  invalidArgument: 3,
  deadlineExceeded: 4,
  notFound: 5,
  alreadyExists: 6,
  permissionDenied: 7,
  resourceExhausted: 8,
  unimplemented: 12,
  unavailable: 14,
  unauthenticated: 16,
} as const;

export function statusOf(error: unknown): number | undefined {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === 'number' ? code : undefined;
}

/**
 * Denials that no role would mend. They have the status of a missing role, and only the details
 * differ. The client decodes their reason on some calls only, so the text is matched too.
 */
const BLANKET_DENIALS = [
  {
    sign: /ACCESS_TOKEN_SCOPE_INSUFFICIENT|insufficient authentication scopes/,
    cause: 'the credentials lack the Pub/Sub access scope',
    remedy:
      'stop the VM and run `gcloud compute instances set-service-account VM --scopes=cloud-platform`, or on GKE use Workload Identity or a node pool with that scope',
  },
  {
    sign: /SERVICE_DISABLED|API has not been used in project/,
    cause: 'the Pub/Sub API is disabled',
    remedy: 'run `gcloud services enable pubsub.googleapis.com` for that project',
  },
] as const;

function blanketDenialOf(error: unknown): (typeof BLANKET_DENIALS)[number] | undefined {
  const { reason = '', message } = error as { reason?: string; message: string };
  return BLANKET_DENIALS.find(({ sign }) => sign.test(`${reason} ${message}`));
}

/** Whether the account lacks a role for this one request, and may well be allowed others. */
export function lacksRole(error: unknown): boolean {
  return statusOf(error) === Status.permissionDenied && !blanketDenialOf(error);
}

/** What went wrong with a topic or subscription and what to do. `role` would permit the request. */
export function explain(error: unknown, role: string): string {
  const { details, message } = error as { details?: unknown; message: string };
  const said = typeof details === 'string' && details !== '' ? details : message;
  switch (statusOf(error) ?? NaN) {
    case Status.notFound:
      return 'it does not exist; check the name and PUBSUB_PROJECT_ID, or run `sluice setup`';
    case Status.permissionDenied: {
      const denial = blanketDenialOf(error);
      if (denial) return `${denial.cause} (${said}); ${denial.remedy}`;
      return `permission denied (${said}); grant the account ${role}`;
    }
    case Status.unauthenticated:
      return `the credentials were refused (${said}); check GOOGLE_APPLICATION_CREDENTIALS and the clock`;
    case Status.unavailable:
    case Status.deadlineExceeded:
      return `Pub/Sub does not answer (${said}); check the network, and PUBSUB_EMULATOR_HOST or PUBSUB_API_ENDPOINT if one is set`;
    case Status.resourceExhausted:
      return `a quota is used up (${said}); wait, or have it raised`;
    default:
      return said;
  }
}

/** Gives a rejection the form "Cannot ACTION: what is wrong; what to do". */
export async function explained<T>(action: string, role: string, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (cause) {
    throw new SluiceError('pubsub-failed', `Cannot ${action}: ${explain(cause, role)}`, { cause });
  }
}

/** Rejects with a `deadlineExceeded` status if `work` takes longer. The work itself goes on. */
export function within<T>(timeoutMs: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      const error = new Error(`no reply in ${timeoutMs / 1000} s`);
      reject(Object.assign(error, { code: Status.deadlineExceeded }));
    }, timeoutMs);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
