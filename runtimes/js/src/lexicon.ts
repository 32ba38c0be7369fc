/** Splitting a text into numbered words, without making a string of any that was seen before. */

import { Key } from "./hashing.js";
import { LETTER, MARK, type Normaliser, SPACE } from "./text.js";

const WORD_BYTES = 64;
const ROOM = 1024;

export class Lexicon {
  count = 0;
  /** Of the text that was split last: each word's number. */
  numbers: Int32Array = new Int32Array(ROOM);
  /** The key 0, and then the high and the low half of each word's key. */
  keys: Int32Array = new Int32Array(ROOM);
  /** And the words that no earlier text had, in order. */
  readonly fresh: string[] = [];

  /** The UTF-8 of the word that is being read. */
  private readonly blocks = new Int32Array((WORD_BYTES + 16) / 4);
  /** An open-addressing table of (high, low, number), at most half full. No key's high is 0. */
  private slots = new Int32Array(3 * ROOM);
  private shift = Math.clz32(ROOM - 1);
  // Unknown to whoever writes the texts, so that they cannot be made to crowd one slot.
  private readonly seed = (Math.random() * 2 ** 32) | 1;
  private readonly key = new Key();

  constructor(private readonly normaliser: Normaliser) {}

  /** Fill `numbers`, `keys` and `fresh`, and return how many words there are. */
  split(raw: string): number {
    const { blocks } = this;
    const { classes } = this.normaliser;
    const text = this.normaliser.normalise(raw);
    this.numbers = withRoom(this.numbers, text.length);
    this.keys = withRoom(this.keys, 2 * text.length + 2);
    if (this.fresh.length) this.fresh.length = 0;
    let words = 0;
    let bytes = 0;
    let first = 0;
    let joins = MARK;
    for (let at = 0, point; at < text.length; at += point > 0xffff ? 2 : 1) {
      point = text.charCodeAt(at);
      if ((point & 0xfc00) === 0xd800) point = text.codePointAt(at)!;
      const kind = classes[point];
      if (bytes > 0 && ((kind !== joins && kind !== MARK) || bytes >= WORD_BYTES)) {
        if (this.add(words++, bytes)) this.fresh.push(text.slice(first, at));
        bytes = 0;
      }
      if (kind === SPACE) continue;
      if (bytes === 0) {
        joins = kind <= MARK ? LETTER : MARK;
        first = at;
      }
      if (point < 0x80) blocks[bytes >> 2] |= point << (bytes++ << 3);
      else bytes = putWide(blocks, bytes, point);
    }
    if (bytes > 0 && this.add(words++, bytes)) this.fresh.push(text.slice(first));
    return words;
  }

  /** Take the word that has just been read as the text's next one, and tell whether it is new. */
  private add(place: number, bytes: number): boolean {
    const { blocks, key, slots } = this;
    key.ofWord(blocks, bytes);
    for (let at = 0; 4 * at < bytes; at += 4) {
      blocks[at] = blocks[at + 1] = blocks[at + 2] = blocks[at + 3] = 0;
    }
    const high = (this.keys[2 * place + 2] = key.high);
    const low = (this.keys[2 * place + 3] = key.low);
    const slot = this.slot(high, low);
    const isNew = slots[slot] === 0;
    this.numbers[place] = isNew ? this.count++ : slots[slot + 2];
    if (isNew) {
      this.put(slot, high, low, this.count - 1);
      if (6 * this.count > slots.length) this.grow();
    }
    return isNew;
  }

  /** Return where a key is, or would go. */
  private slot(high: number, low: number): number {
    const { slots } = this;
    let slot = 3 * (Math.imul(low, this.seed) >>> this.shift);
    while (slots[slot] !== 0 && (slots[slot] !== high || slots[slot + 1] !== low)) {
      if ((slot += 3) === slots.length) slot = 0;
    }
    return slot;
  }

  private put(slot: number, high: number, low: number, number: number): void {
    this.slots[slot] = high;
    this.slots[slot + 1] = low;
    this.slots[slot + 2] = number;
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Int32Array(2 * old.length);
    this.shift--;
    for (let at = 0; at < old.length; at += 3) {
      if (old[at]) this.put(this.slot(old[at], old[at + 1]), old[at], old[at + 1], old[at + 2]);
    }
  }
}

/** Add a character beyond ASCII after so many bytes, and return how many there are then. */
function putWide(blocks: Int32Array, bytes: number, point: number): number {
  const more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  blocks[bytes >> 2] |= (((0xff80 >> more) & 0xff) | (point >> (6 * more))) << (bytes++ << 3);
  for (let shift = 6 * (more - 1); shift >= 0; shift -= 6) {
    blocks[bytes >> 2] |= (0x80 | ((point >> shift) & 0x3f)) << (bytes++ << 3);
  }
  return bytes;
}

/** Return the array, or if it is shorter than this a longer copy that ends in zeros. */
export function withRoom(array: Int32Array, length: number): Int32Array {
  if (length <= array.length) return array;
  const larger = new Int32Array(Math.max(length, 2 * array.length));
  larger.set(array);
  return larger;
}
