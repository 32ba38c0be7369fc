/** The 64-bit keys of words and features, in 32-bit halves, since BigInt is many times slower. */

export const SHORTEST_GRAM = 2;
export const LONGEST_GRAM = 5;

const encoder = new TextEncoder();

export class Key {
  high = 0;
  low = 0;

  set(high: number, low: number): this {
    this.high = high | 0;
    this.low = low | 0;
    return this;
  }

  startWord(): this {
    return this.set(0xcbf29ce4, 0x84222325);
  }

  startGram(): this {
    return this.set(0x6a09e667, 0xf3bcc909);
  }

  absorb(point: number): this {
    return this.xor(0, point).times(0x100, 0x1b3);
  }

  finish(): this {
    this.xor(0, this.high).times(0x9e3779b9, 0x7f4a7c15);
    this.xor(this.high >>> 29, (this.high << 3) | (this.low >>> 29));
    return this.set(this.high | (1 << 31), this.low);
  }

  /** Turn a word's key into that of the bigram with the word that follows it. */
  combine(high: number, low: number): this {
    return this.times(0xbf58476d, 0x1ce4e5b9).plus(high, low).finish();
  }

  ofWord(word: string): this {
    const bytes = encoder.encode(word);
    const four = (at: number) =>
      bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
    this.startWord();
    // Beyond the end, a byte is undefined, which counts as zero in these operations.
    for (let at = 0; at < bytes.length; at += 16) {
      this.xor(four(at + 4), four(at)).finish();
      this.times(0x94d049bb, 0x133111eb);
      this.plus(four(at + 12), four(at + 8)).finish();
    }
    return this;
  }

  private xor(high: number, low: number): this {
    return this.set(this.high ^ high, this.low ^ low);
  }

  private plus(high: number, low: number): this {
    const sum = (this.low + low) | 0;
    return this.set(this.high + high + Number(sum >>> 0 < low >>> 0), sum);
  }

  private times(high: number, low: number): this {
    const product = Math.imul(this.low, low);
    // The float is off by far less than half of 2^32, so rounding gives the exact carry.
    const carry = (((this.low >>> 0) * (low >>> 0) - (product >>> 0)) / 2 ** 32 + 0.5) | 0;
    return this.set(Math.imul(this.high, low) + Math.imul(this.low, high) + carry, product);
  }
}

const finished = new Key();

/** Return the low half of the key that a running hash would give. The hash can go on. */
export function lowKey(state: Key): number {
  return finished.set(state.high, state.low).finish().low;
}

export function codePoints(text: string): number[] {
  const points = [];
  for (const character of text) points.push(character.codePointAt(0)!);
  return points;
}
