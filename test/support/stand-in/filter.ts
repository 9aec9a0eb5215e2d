import { invalid } from './protos';
import type { Attributes } from './types';

export type Filter = (attributes: Attributes) => boolean;

/** Pub/Sub's filter language: `=`, `!=`, `:`, `hasPrefix`, `NOT`, `-`, `AND`, `OR`, brackets. */
export function parseFilter(text: string): Filter {
  const tokens = [...(text.match(/"(?:[^"\\]|\\.)*"|\w[\w-]*|!=|\S/g) ?? [])];
  const refuse = (): never => {
    throw invalid(`Invalid filter expression: ${text}`);
  };
  const accept = (token: string): boolean => tokens[0] === token && tokens.shift() !== undefined;
  const demand = (...wanted: string[]) => wanted.every(accept) || refuse();
  const quoted = (): string => (/^".*"$/.test(tokens[0]) ? JSON.parse(tokens.shift()!) : refuse());
  const key = (): string => (/^\w/.test(tokens.at(0) ?? '') ? tokens.shift()! : quoted());

  function expression(): Filter {
    const terms = [term()];
    // AND and OR do not mix without brackets.
    const operator = tokens[0] === 'OR' ? 'OR' : 'AND';
    while (accept(operator)) terms.push(term());
    return (attributes) => terms[operator === 'OR' ? 'some' : 'every']((test) => test(attributes));
  }

  function term(): Filter {
    if (accept('NOT') || accept('-')) {
      const inner = term();
      return (attributes) => !inner(attributes);
    }
    if (accept('(')) {
      const inner = expression();
      demand(')');
      return inner;
    }
    if (accept('hasPrefix')) {
      demand('(', 'attributes', '.');
      const name = key();
      demand(',');
      const prefix = quoted();
      demand(')');
      return (attributes) => Object.hasOwn(attributes, name) && attributes[name].startsWith(prefix);
    }
    demand('attributes');
    if (accept(':')) {
      const name = key();
      return (attributes) => Object.hasOwn(attributes, name);
    }
    demand('.');
    const name = key();
    const equal = accept('=') || !demand('!=');
    const value = quoted();
    return (attributes) => (attributes[name] === value) === equal;
  }

  if (tokens.length === 0) return () => true;
  const filter = expression();
  return tokens.length === 0 ? filter : refuse();
}
