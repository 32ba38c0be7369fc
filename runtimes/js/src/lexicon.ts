/** Splitting a text into numbered words, without making a string of any that was seen before. */

import { Key } from "./hashing.js";
import { LETTER, MARK, type Normaliser, SPACE } from "./text.js";

const WORD_BYTES = 64;
const ROOM = 1024;

export class Lexicon {
  count = 0;
  /** The words of the text that was split last. */
  numbers: Int32Array = new Int32Array(ROOM);
  /** The high and the low half of each word's key. */
  keys: Int32Array = new Int32Array(2 * ROOM);

  /** All words' code points. The word that is being read follows them. */
  private points: Int32Array = new Int32Array(8 * ROOM);
  private starts: Int32Array = new Int32Array(ROOM + 1);
  /** An open-addressing table of (hash, number + 1), at most half full. */
  private slots = new Int32Array(4 * ROOM);
  // Unknown to whoever writes the texts, so that they cannot be made to crowd one slot.
  private readonly seed = (Math.random() * 2 ** 32) | 0;
  private readonly key = new Key();

  constructor(private readonly normaliser: Normaliser) {}

  /** Fill `numbers`, and return how many words there are. */
  split(raw: string): number {
    const { seed } = this;
    const { classes } = this.normaliser;
    const text = this.normaliser.normalise(raw);
    const numbers = (this.numbers = withRoom(this.numbers, text.length));
    let end = this.starts[this.count];
    const points = (this.points = withRoom(this.points, end + text.length));
    let words = 0;
    let bytes = 0;
    let hash = seed;
    let joins = MARK;
    for (let at = 0; at < text.length; at++) {
      let point = text.charCodeAt(at);
      if ((point & 0xfc00) === 0xd800) point = text.codePointAt(at++)!;
      const kind = classes[point];
      if (bytes > 0 && ((kind !== joins && kind !== MARK) || bytes >= WORD_BYTES)) {
        numbers[words++] = this.number(end, hash);
        end = this.starts[this.count];
        bytes = 0;
        hash = seed;
      }
      if (kind === SPACE) continue;
      if (bytes === 0) joins = kind <= MARK ? LETTER : MARK;
      points[end++] = point;
      bytes += point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
      hash = Math.imul(hash ^ point, 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    if (bytes > 0) numbers[words++] = this.number(end, hash);
    return words;
  }

  word(number: number): string {
    let word = "";
    for (let at = this.starts[number]; at < this.starts[number + 1]; at++) {
      word += String.fromCodePoint(this.points[at]);
    }
    return word;
  }

  /** Return the number of the word that has just been read, up to `end`. */
  private number(end: number, hash: number): number {
    const { slots, starts, points } = this;
    const first = starts[this.count];
    const mask = slots.length - 1;
    let slot = (hash << 1) & mask;
    for (; slots[slot + 1] !== 0; slot = (slot + 2) & mask) {
      if (slots[slot] !== hash) continue;
      const number = slots[slot + 1] - 1;
      let theirs = starts[number];
      let ours = first;
      if (starts[number + 1] - theirs !== end - first) continue;
      while (ours < end && points[ours] === points[theirs++]) ours++;
      if (ours === end) return number;
    }
    return this.add(slot, end, hash);
  }

  private add(slot: number, end: number, hash: number): number {
    const number = this.count++;
    this.slots[slot] = hash;
    this.slots[slot + 1] = this.count;
    this.starts = withRoom(this.starts, this.count + 1);
    this.starts[this.count] = end;
    this.keys = withRoom(this.keys, 2 * this.count);
    this.keys[2 * number] = this.key.ofWord(this.word(number)).high;
    this.keys[2 * number + 1] = this.key.low;
    if (4 * this.count > this.slots.length) this.grow();
    return number;
  }

  private grow(): void {
    const old = this.slots;
    const slots = (this.slots = new Int32Array(2 * old.length));
    const mask = slots.length - 1;
    for (let at = 0; at < old.length; at += 2) {
      if (old[at + 1] === 0) continue;
      let slot = (old[at] << 1) & mask;
      while (slots[slot + 1] !== 0) slot = (slot + 2) & mask;
      slots[slot] = old[at];
      slots[slot + 1] = old[at + 1];
    }
  }
}

/** Return the array, or if it is shorter than this a longer copy that ends in zeros. */
export function withRoom(array: Int32Array, length: number): Int32Array {
  if (length <= array.length) return array;
  const larger = new Int32Array(Math.max(length, 2 * array.length));
  larger.set(array);
  return larger;
}
