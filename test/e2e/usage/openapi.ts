import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { ROOT } from '../../support';

const written = parse(readFileSync(join(ROOT, 'docs/reference/openapi.yaml'), 'utf8'));

/** Follows every `$ref`, and closes every object, so that a key which is not described is an error. */
function resolved(node: unknown): unknown {
  if (typeof node !== 'object' || node === null) return node;
  if (Array.isArray(node)) return node.map(resolved);
  if ('$ref' in node) {
    const keys = String(node.$ref).split('/').slice(1);
    return resolved(keys.reduce((at, key) => at[key], written));
  }
  const entries = Object.entries(node).map(([key, value]) => [key, resolved(value)]);
  return {
    ...('properties' in node && { additionalProperties: false }),
    ...Object.fromEntries(entries),
  };
}

export const { paths } = resolved(written) as typeof written;

/** What is wrong with a request's body or a reply, by its description. */
export const faultsOf = (described: typeof written, body: unknown) =>
  z.fromJSONSchema(described.content['application/json'].schema).safeParse(body).error?.issues ??
  [];
