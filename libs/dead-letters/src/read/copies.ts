import { createHash } from 'node:crypto';
import type { DeadLetter } from '../model/letter';
import type { Settle } from '../model/source';

/** The detail is no part of a letter's identity, since the copy in a topic cuts it short. */
function identityOf({ messageId, publishTimeMs, reasons, data }: DeadLetter): string {
  const head = JSON.stringify([messageId, publishTimeMs, reasons]);
  return createHash('sha256').update(head).update(data).digest('base64');
}

/**
 * A letter may be both in a file and in the topic, or twice in one. This hands only its first copy
 * to `settle`, and the others are then removed or kept as that one was.
 */
export function oncePerLetter(settle: Settle): Settle {
  const removable = new Map<string, boolean>();
  return async (letters) => {
    const identities = letters.map(identityOf);
    const firsts = new Map<string, DeadLetter>();
    identities.forEach((identity, index) => {
      if (!removable.has(identity) && !firsts.has(identity)) firsts.set(identity, letters[index]);
    });
    const settled = new Set(await settle([...firsts.values()]));
    for (const [identity, letter] of firsts) removable.set(identity, settled.has(letter));
    return letters.filter((_, index) => removable.get(identities[index]));
  };
}
