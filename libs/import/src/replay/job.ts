import { JOB_TOTAL_ATTRIBUTE } from '#pipeline';
import type { Attributes } from '../files/message';
import type { ImportOptions } from '../options';

/**
 * Gives a recorded message's attributes without those of the job that it was in. That job may have been
 * cancelled since, and a worker would then discard the message unread.
 */
export function withoutJob(attributes: Attributes, { jobAttribute }: ImportOptions): Attributes {
  if (!(jobAttribute in attributes || JOB_TOTAL_ATTRIBUTE in attributes)) return attributes;
  const isKept = ([key]: [string, string]): boolean =>
    key !== jobAttribute && key !== JOB_TOTAL_ATTRIBUTE;
  return Object.fromEntries(Object.entries(attributes).filter(isKept));
}

/** Gives the attributes that put a message in this run's job, if it has one. */
export function jobAttributesOf({ job, jobAttribute }: ImportOptions, total: number): Attributes {
  return job === undefined ? {} : { [jobAttribute]: job, [JOB_TOTAL_ATTRIBUTE]: String(total) };
}
