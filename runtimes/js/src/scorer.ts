/**
 * A text's scores. A word's row has the scores of all heads, then for each head the square that
 * the word adds to the text's norm.
 */

import type { Container } from "./container.js";
import { Embedding } from "./embedding.js";
import { bigramKey, codePoints, Key, LONGEST_GRAM, SHORTEST_GRAM } from "./hashing.js";
import { Lexicon, withRoom } from "./lexicon.js";
import type { HeadConfig } from "./manifest.js";
import { Keys, Weights } from "./tables.js";
import { Normaliser } from "./text.js";

const CACHED_CELLS = 1 << 23;
const CACHED_WORDS = 250_000;
const LAST_STAMP = 2 ** 30 - 1;

export class Scorer {
  /** How many scores the heads have in all. */
  readonly count: number;
  private readonly heads: HeadConfig[];
  private readonly normaliser: Normaliser;
  private readonly wordKeys: Keys;
  private readonly words: Weights;
  private readonly featureKeys: Keys;
  private readonly features: Weights;
  private readonly embeddings: Embedding[];
  private readonly sums: Float64Array;
  private readonly row: Float64Array;
  private readonly key = new Key();
  /** The rows that are to be added: for a text, and for one word of at most 67 bytes. */
  private chosen: Int32Array = new Int32Array(0);
  private readonly own = new Int32Array(70 * LONGEST_GRAM);

  private lexicon: Lexicon;
  /** The rows of the lexicon's first so many words, and then a row of zeros. */
  private readonly cache: Float64Array;
  private readonly room: number;
  /** Which text used each word and each bigram last, since each counts once in a text. */
  private wordStamps: Int32Array = new Int32Array(0);
  private readonly bigramStamps: Int32Array;
  private stamp = 0;

  constructor(file: Container) {
    this.heads = file.manifest.heads;
    this.count = this.heads.reduce((sum, head) => sum + head.width, 0);
    const width = this.count + this.heads.length;
    this.normaliser = new Normaliser(file);
    this.wordKeys = new Keys(file, "words");
    this.words = new Weights(file, "words", this.wordKeys.count, width);
    this.featureKeys = new Keys(file, "features");
    this.features = new Weights(file, "features", this.featureKeys.count, width);
    this.embeddings = file.manifest.embeddings.map((_, n) => new Embedding(file, n, this.count));
    this.sums = new Float64Array(width);
    this.row = new Float64Array(width);
    this.lexicon = new Lexicon(this.normaliser);
    this.room = Math.min(Math.floor(CACHED_CELLS / width), CACHED_WORDS);
    this.cache = new Float64Array((this.room + 1) * width);
    this.bigramStamps = new Int32Array(this.featureKeys.count);
  }

  /** The next call overwrites the result. */
  scores(text: string): Float64Array {
    const { sums } = this;
    for (let column = 0; column < sums.length; column++) sums[column] = 0;
    const length = this.lexicon.split(text);
    this.stamp++;
    this.chosen = withRoom(this.chosen, length + 3);
    this.addWords(length);
    this.addBigrams(length);
    for (let head = 0, column = 0; head < this.heads.length; head++) {
      const square = sums[this.count + head];
      const scale = square > 0 ? 1 / Math.sqrt(square) : 0;
      for (const end = column + this.heads[head].width; column < end;) sums[column++] *= scale;
    }
    if (this.lexicon.count > this.room || this.stamp === LAST_STAMP) this.forget();
    return sums;
  }

  private forget(): void {
    this.lexicon = new Lexicon(this.normaliser);
    this.wordStamps = new Int32Array(0);
    this.bigramStamps.fill(0);
    this.stamp = 0;
  }

  private addWords(length: number): void {
    const { sums, cache, chosen, stamp, room } = this;
    const { numbers, keys, fresh } = this.lexicon;
    const stamps = (this.wordStamps = withRoom(this.wordStamps, this.lexicon.count));
    const width = sums.length;
    let count = 0;
    for (let at = 0, next = 0; at < length; at++) {
      const number = numbers[at];
      if (stamps[number] === stamp) continue;
      if (stamps[number] === 0) {
        const row = this.computed(fresh[next++], keys[2 * at + 3]);
        if (number < room) cache.set(row, number * width);
        else for (let column = 0; column < width; column++) sums[column] += row[column];
      }
      stamps[number] = stamp;
      if (number < room) chosen[count++] = number * width;
    }
    while (count % 4) chosen[count++] = room * width;
    for (let at = 0; at < count; at += 4) {
      const a = chosen[at];
      const b = chosen[at + 1];
      const c = chosen[at + 2];
      const d = chosen[at + 3];
      for (let n = 0; n < width; n++) {
        sums[n] += cache[a + n] + cache[b + n] + cache[c + n] + cache[d + n];
      }
    }
  }

  private addBigrams(length: number): void {
    const { chosen, stamp, bigramStamps, featureKeys } = this;
    const { keys } = this.lexicon;
    let count = 0;
    for (let at = 0; at < length; at++) chosen[at] = bigramKey(keys, 2 * at);
    for (let at = 0; at < length; at++) {
      const feature = featureKeys.find(chosen[at]);
      if (feature < 0 || bigramStamps[feature] === stamp) continue;
      bigramStamps[feature] = stamp;
      chosen[count++] = feature;
    }
    this.features.add(chosen, count, this.sums);
  }

  /** Return a word's row, given the low half of its key. The next call overwrites the result. */
  private computed(word: string, low: number): Float64Array {
    const { own, key, heads, featureKeys } = this;
    const row = this.row.fill(0);
    if ((own[0] = this.wordKeys.find(low)) >= 0) {
      this.words.add(own, 1, row);
      return row;
    }
    const points = codePoints(word);
    let count = (own[0] = featureKeys.find(low)) < 0 ? 0 : 1;
    let grams = 0;
    for (let first = -1; first < points.length; first++) {
      key.startGram();
      for (let at = first; at < first + LONGEST_GRAM && at <= points.length; at++) {
        const gram = key.absorb(at < 0 || at === points.length ? 0x20 : points[at]);
        if (at - first + 1 < SHORTEST_GRAM) continue;
        if ((own[count] = featureKeys.find(gram)) >= 0) count++;
        grams++;
      }
    }
    this.features.add(own, count, row);
    for (let head = 0; head < heads.length; head++) {
      row[this.count + head] += heads[head].unseen_word + heads[head].unseen_gram * grams;
    }
    for (const embedding of this.embeddings) embedding.add(points, low, row);
    return row;
  }
}
