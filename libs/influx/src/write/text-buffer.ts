const [MINUS, DOT, ZERO] = Buffer.from('-.0');
/** The longest number that JavaScript writes has 24 characters. */
const NUMBER_BYTES = 32;
const DECIMALS = 4;
const SCALE = 10 ** DECIMALS;

/** The four digits of each number below 10,000, since bytes are quickest to write four at a time. */
const FOUR_DIGITS = new Uint32Array(10_000);
for (let number = 0; number < FOUR_DIGITS.length; number++) {
  for (let place = 0, rest = number; place < 4; place++, rest = (rest / 10) | 0) {
    FOUR_DIGITS[number] |= (ZERO + (rest % 10)) << (8 * place);
  }
}

const POWERS_OF_TEN = Array.from({ length: 10 }, (_, power) => 10 ** power);

const viewOf = (bytes: Buffer): DataView =>
  new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/**
 * Builds a long text out of millions of small pieces. Joining strings, and turning numbers into
 * strings to join them, would take a third of the worker's time on backfill.
 */
export class TextBuffer {
  length = 0;
  private bytes = Buffer.allocUnsafe(64 * 1024);
  private view = viewOf(this.bytes);

  /** Returns the text so far in UTF-8, and starts again. The next text overwrites these bytes. */
  take(): Buffer {
    const bytes = this.bytes.subarray(0, this.length);
    this.length = 0;
    return bytes;
  }

  addText(text: string): void {
    this.reserve(3 * text.length);
    // Series' keys are short and mostly ASCII, for which a loop is quicker than a call to encode them.
    const { bytes, length } = this;
    let at = 0;
    for (; at < text.length && text.charCodeAt(at) < 0x80; at++)
      bytes[length + at] = text.charCodeAt(at);
    this.length += at === text.length ? at : bytes.write(text, length);
  }

  /** This is for a few bytes, for which a loop is quicker than a call to copy them. */
  addBytes(source: Uint8Array): void {
    this.reserve(source.length);
    const { bytes, length } = this;
    for (let at = 0; at < source.length; at++) bytes[length + at] = source[at];
    this.length += source.length;
  }

  /** Adds again what lies between two earlier lengths. */
  repeat(from: number, to: number): void {
    this.reserve(to - from + 3);
    const { view, length } = this;
    // Up to three bytes too many are copied, which the next piece overwrites.
    for (let at = 0; at < to - from; at += 4)
      view.setUint32(length + at, view.getUint32(from + at));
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
    let rest = whole | 0;
    let count = fewest;
    for (let limit = POWERS_OF_TEN[count]; limit <= rest; limit *= 10) count++;
    const { bytes, view, length: start } = this;
    let at = (this.length += count);
    for (; at - start >= 4; rest = (rest / 10_000) | 0) {
      view.setUint32((at -= 4), FOUR_DIGITS[rest % 10_000]);
    }
    for (; at > start; rest = (rest / 10) | 0) bytes[--at] = ZERO + (rest % 10);
  }

  private reserve(count: number): void {
    if (this.length + count <= this.bytes.length) return;
    this.bytes = Buffer.concat([this.bytes], 2 * (this.length + count));
    this.view = viewOf(this.bytes);
  }
}
