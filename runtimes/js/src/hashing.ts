/** The 64-bit keys of words and features, in 32-bit halves, since BigInt is many times slower. */

export const SHORTEST_GRAM = 2;
export const LONGEST_GRAM = 5;

const { imul } = Math;

/** Return the high half of the product of two unsigned 32-bit numbers. */
function carry(a: number, b: number): number {
  // The float is off by far less than half of 2^32, so rounding gives the exact carry.
  return (((a >>> 0) * b - (imul(a, b) >>> 0)) / 4294967296 + 0.5) | 0;
}

/** A running hash. */
export class Key {
  high = 0;
  low = 0;

  startWord(): void {
    this.high = 0xcbf29ce4 | 0;
    this.low = 0x84222325 | 0;
  }

  startGram(): void {
    this.high = 0x6a09e667;
    this.low = 0xf3bcc909 | 0;
  }

  /** Take in a code point, and return the low half of the key of all so far. */
  absorb(point: number): number {
    const low = this.low ^ point;
    this.high = (imul(this.high, 0x1b3) + (low << 8) + carry(low, 0x1b3)) | 0;
    this.low = imul(low, 0x1b3);
    return finishedLow(this.high, this.low);
  }

  /** Become a word's key. `blocks` has its UTF-8 as little-endian numbers, and then zeros. */
  ofWord(blocks: Int32Array, bytes: number): void {
    this.startWord();
    for (let at = 0; 4 * at < bytes; at += 4) {
      this.high ^= blocks[at + 1];
      this.low ^= blocks[at];
      this.finish();
      const { high, low } = this;
      this.low = (imul(low, 0x133111eb) + blocks[at + 2]) | 0;
      const over = carry(low, 0x133111eb) + +(this.low >>> 0 < blocks[at + 2] >>> 0);
      this.high = (imul(high, 0x133111eb) + imul(low, 0x94d049bb) + blocks[at + 3] + over) | 0;
      this.finish();
    }
  }

  private finish(): void {
    const mixed = this.low ^ this.high;
    const low = imul(mixed, 0x7f4a7c15);
    const high = imul(this.high, 0x7f4a7c15) + imul(mixed, 0x9e3779b9) + carry(mixed, 0x7f4a7c15);
    this.high = (high ^ (high >>> 29)) | (1 << 31);
    this.low = low ^ ((high << 3) | (low >>> 29));
  }
}

/** `finish`, where only the low half is wanted. */
function finishedLow(high: number, low: number): number {
  const mixed = low ^ high;
  low = imul(mixed, 0x7f4a7c15);
  high = imul(high, 0x7f4a7c15) + imul(mixed, 0x9e3779b9) + carry(mixed, 0x7f4a7c15);
  return low ^ ((high << 3) | (low >>> 29));
}

/** Return the low half of a bigram's key. Its words' keys begin here, each as high and low. */
export function bigramKey(keys: Int32Array, at: number): number {
  const first = keys[at + 1];
  const low = (imul(first, 0x1ce4e5b9) + keys[at + 3]) | 0;
  const over = carry(first, 0x1ce4e5b9) + +(low >>> 0 < keys[at + 3] >>> 0);
  const high = imul(keys[at], 0x1ce4e5b9) + imul(first, 0xbf58476d) + keys[at + 2] + over;
  return finishedLow(high | 0, low);
}

export function codePoints(text: string): number[] {
  const points = [];
  for (let at = 0; at < text.length; at++) {
    const point = text.codePointAt(at)!;
    if (point > 0xffff) at++;
    points.push(point);
  }
  return points;
}
