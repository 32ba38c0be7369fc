/**
 * A text's scores. A word's row has the scores of all heads, then for each head the square that
 * the word adds to the text's norm.
 */

import type { Container } from "./container.js";
import { Embedding } from "./embedding.js";
import { codePoints, Key, LONGEST_GRAM, lowKey, SHORTEST_GRAM } from "./hashing.js";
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

  private lexicon: Lexicon;
  /** The rows of the lexicon's first so many words. */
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
    this.cache = new Float64Array(this.room * width);
    this.bigramStamps = new Int32Array(this.featureKeys.count);
  }

  /** The next call overwrites the result. */
  scores(text: string): Float64Array {
    const { sums } = this;
    for (let column = 0; column < sums.length; column++) sums[column] = 0;
    const length = this.lexicon.split(text);
    this.stamp++;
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
    const { sums, cache, stamp, room } = this;
    const { numbers, count } = this.lexicon;
    const stamps = (this.wordStamps = withRoom(this.wordStamps, count));
    const width = sums.length;
    for (let at = 0; at < length; at++) {
      const number = numbers[at];
      if (stamps[number] === stamp) continue;
      if (stamps[number] === 0) this.compute(number);
      stamps[number] = stamp;
      const rows = number < room ? cache : this.row;
      const first = number < room ? number * width : 0;
      for (let column = 0; column < width; column++) sums[column] += rows[first + column];
    }
  }

  private addBigrams(length: number): void {
    const { key, stamp, bigramStamps } = this;
    const { numbers, keys } = this.lexicon;
    key.set(0, 0);
    for (let at = 0; at < length; at++) {
      const high = keys[2 * numbers[at]];
      const low = keys[2 * numbers[at] + 1];
      const feature = this.featureKeys.find(key.combine(high, low).low);
      key.set(high, low);
      if (feature < 0 || bigramStamps[feature] === stamp) continue;
      bigramStamps[feature] = stamp;
      this.features.add(feature, this.sums);
    }
  }

  /** Leave a word's row in `row`, and in the cache if that has room. */
  private compute(number: number): void {
    const row = this.row.fill(0);
    const low = this.lexicon.keys[2 * number + 1];
    const precomputed = this.wordKeys.find(low);
    if (precomputed >= 0) {
      this.words.add(precomputed, row);
    } else {
      const word = this.lexicon.word(number);
      this.addFeature(low);
      const grams = this.addGrams(codePoints(` ${word} `));
      this.heads.forEach((head, at) => {
        row[this.count + at] += head.unseen_word + head.unseen_gram * grams;
      });
      for (const embedding of this.embeddings) embedding.add(word, row);
    }
    if (number < this.room) this.cache.set(row, number * row.length);
  }

  /** Return how many character n-grams there are, known or not. */
  private addGrams(points: number[]): number {
    let grams = 0;
    for (let first = 0; first < points.length; first++) {
      this.key.startGram();
      for (let size = 1; size <= Math.min(LONGEST_GRAM, points.length - first); size++) {
        this.key.absorb(points[first + size - 1]);
        if (size < SHORTEST_GRAM) continue;
        this.addFeature(lowKey(this.key));
        grams++;
      }
    }
    return grams;
  }

  private addFeature(low: number): void {
    const feature = this.featureKeys.find(low);
    if (feature >= 0) this.features.add(feature, this.row);
  }
}
