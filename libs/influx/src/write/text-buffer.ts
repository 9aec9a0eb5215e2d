const [MINUS, DOT, ZERO] = Buffer.from('-.0');
/** The longest number that JavaScript writes has 24 characters. */
const NUMBER_BYTES = 32;
const DECIMALS = 4;
const SCALE = 10 ** DECIMALS;

/**
 * Builds a long text out of millions of small pieces. Joining strings, and turning numbers into
 * strings to join them, would take a third of the worker's time on backfill.
 */
export class TextBuffer {
  length = 0;
  private bytes = Buffer.allocUnsafe(64 * 1024);

  /** Returns the text so far in UTF-8, and starts again. The next text overwrites these bytes. */
  take(): Buffer {
    const bytes = this.bytes.subarray(0, this.length);
    this.length = 0;
    return bytes;
  }

  addText(text: string): void {
    this.reserve(3 * text.length);
    this.length += this.bytes.write(text, this.length);
  }

  /** This is for a few bytes, for which a loop is quicker than a call to copy them. */
  addBytes(source: Uint8Array): void {
    this.reserve(source.length);
    for (let at = 0; at < source.length; at++) this.bytes[this.length + at] = source[at];
    this.length += source.length;
  }

  /** Adds again what lies between two earlier lengths. */
  repeat(from: number, to: number): void {
    this.reserve(to - from);
    this.bytes.copyWithin(this.length, from, to);
    this.length += to - from;
  }

  /** Adds the same characters as `String(value)`. Most readings have few decimals, and are quick. */
  addNumber(value: number): void {
    const scaled = Math.round(Math.abs(value) * SCALE);
    if (scaled >= 1e13 || scaled / SCALE !== Math.abs(value)) {
      this.addText(String(value));
      return;
    }
    this.reserve(NUMBER_BYTES);
    if (value < 0) this.bytes[this.length++] = MINUS;
    const whole = Math.floor(scaled / SCALE);
    this.addDigits(whole);
    if (whole * SCALE === scaled) return;
    this.bytes[this.length++] = DOT;
    this.addDigits(scaled - whole * SCALE, DECIMALS);
    while (this.bytes[this.length - 1] === ZERO) this.length--;
  }

  /** Adds a whole number, with zeros before it if it has too few digits. */
  addDigits(whole: number, fewest = 1): void {
    if (whole < 0 || whole > 0x7fffffff) {
      this.addText(String(whole).padStart(fewest, '0'));
      return;
    }
    this.reserve(NUMBER_BYTES);
    let count = 1;
    for (let limit = 10; limit <= whole; limit *= 10) count++;
    const { bytes, length: start } = this;
    this.length += Math.max(count, fewest);
    for (let at = this.length - 1, rest = whole | 0; at >= start; at--) {
      const tens = (rest / 10) | 0;
      bytes[at] = ZERO + rest - 10 * tens;
      rest = tens;
    }
  }

  private reserve(count: number): void {
    if (this.length + count <= this.bytes.length) return;
    this.bytes = Buffer.concat([this.bytes], 2 * (this.length + count));
  }
}
