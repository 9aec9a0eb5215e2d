import { FaultError } from '../model/fault';
import { LIMITS } from '../model/limits';

const [TAB, NEWLINE, RETURN, SPACE, QUOTE, HASH, COMMA, EQUALS, BACKSLASH] =
  Buffer.from('\t\n\r "#,=\\');
const NAME_ESCAPE = /\\([,= ])/g;
const TEXT_ESCAPE = /\\(["\\])/g;
const INTEGER = /^-?\d+[iu]$/;

export interface Line {
  /** The measurement and tags, still escaped. */
  readonly head: string;
  /** Each value as text, without its quotes and escapes or its integer suffix. */
  readonly fields: Record<string, string>;
  readonly timestamp: string | undefined;
}

export interface Head {
  readonly measurement: string;
  readonly tags: Record<string, string>;
}

/**
 * Any other backslash stays, and in a tag is refused where it would be stored. Text that is far too
 * long to store stays as it is, since replacing takes many times its size in memory.
 */
const unescaped = (text: string, escape = NAME_ESCAPE): string =>
  text.length < 2 ** 16 && text.includes('\\') ? text.replace(escape, '$1') : text;

/** Splits line protocol in one pass. A quoted value may hold a newline, so `split` would not do. */
export class LineScanner {
  /** Where the latest line began, from 1. */
  lineNumber = 1;
  private start = 0;
  private at = 0;

  constructor(private readonly text: string) {}

  /** Moves past blank lines and comments. False at the end. */
  advance(): boolean {
    const { text } = this;
    for (; this.at < text.length; this.at++) {
      const code = text.charCodeAt(this.at);
      if (code === HASH) this.skipRestOfLine();
      else if (code !== NEWLINE && code !== SPACE && code !== RETURN && code !== TAB) break;
    }
    if (this.at >= text.length) return false;
    let newline = text.indexOf('\n', this.start);
    for (; newline !== -1 && newline < this.at; newline = text.indexOf('\n', newline + 1)) {
      this.lineNumber++;
    }
    this.start = this.at;
    return true;
  }

  /** Undefined if the line is malformed. Either way, it is consumed. */
  line(): Line | undefined {
    const head = this.until(SPACE, SPACE);
    this.skipSpaces();
    const fields = this.pairs(true);
    this.skipSpaces();
    const timestamp = this.until(SPACE, SPACE) || undefined;
    const rest = this.skipRestOfLine();
    return fields && rest.trim() === '' ? { head, fields, timestamp } : undefined;
  }

  /** Reads the whole text as a line's `head`. Undefined if it is malformed. */
  head(): Head | undefined {
    const measurement = unescaped(this.until(COMMA, COMMA));
    const tags = this.take(COMMA) ? this.pairs(false) : {};
    return tags && measurement ? { measurement, tags } : undefined;
  }

  /** What has been consumed of the latest line. */
  consumed(): string {
    return this.text.slice(this.start, this.at);
  }

  private pairs(areFields: boolean): Record<string, string> | undefined {
    // With no prototype, `__proto__` is a key like any other.
    const pairs = Object.create(null) as Record<string, string>;
    for (let count = 0; count < LIMITS.linePairs; count++) {
      const key = unescaped(this.until(EQUALS, COMMA));
      if (key === '' || key in pairs || !this.take(EQUALS)) return undefined;
      const value = areFields ? this.fieldValue() : unescaped(this.until(COMMA, COMMA));
      if (value === undefined) return undefined;
      pairs[key] = value;
      if (!this.take(COMMA)) return pairs;
    }
    throw new FaultError(
      'over-limit',
      `a line has over ${LIMITS.linePairs} tags or fields; send only those that are stored`,
    );
  }

  private fieldValue(): string | undefined {
    if (!this.take(QUOTE)) {
      const value = this.until(COMMA, COMMA);
      return INTEGER.test(value) ? value.slice(0, -1) : value || undefined;
    }
    const { text, at: from } = this;
    for (let at = from; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === BACKSLASH) at++;
      if (code !== QUOTE) continue;
      this.at = at + 1;
      return unescaped(text.slice(from, at), TEXT_ESCAPE);
    }
    return undefined;
  }

  /** Consumes up to an unescaped space, either given character, or the end of the line. */
  private until(stop: number, otherStop: number): string {
    const { text, at: from } = this;
    let at = from;
    for (; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === stop || code === otherStop || code === SPACE) break;
      if (code === NEWLINE || code === RETURN) break;
      if (code === BACKSLASH && text.charCodeAt(at + 1) >= SPACE) at++;
    }
    this.at = at;
    return text.slice(from, at);
  }

  private take(code: number): boolean {
    const found = this.text.charCodeAt(this.at) === code;
    if (found) this.at++;
    return found;
  }

  private skipSpaces(): void {
    while (this.text.charCodeAt(this.at) === SPACE) this.at++;
  }

  private skipRestOfLine(): string {
    const from = this.at;
    const newline = this.text.indexOf('\n', from);
    this.at = newline === -1 ? this.text.length : newline;
    return this.text.slice(from, this.at);
  }
}
