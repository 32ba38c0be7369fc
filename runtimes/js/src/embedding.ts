/** Each subword's scores, and in the last column the root of its vector's length. */

import type { Container } from "./container.js";
import { readTokenizer, type Tokenizer } from "./subwords.js";
import { Weights } from "./tables.js";

export class Embedding {
  private readonly tokenizer: Tokenizer;
  private readonly weights: Weights;
  private readonly cosine: number;
  private readonly own: Float64Array;
  private readonly sums: Float64Array;

  constructor(file: Container, number: number, scores: number) {
    const config = file.manifest.embeddings[number];
    this.tokenizer = readTokenizer(file, `embedding${number}`, config);
    this.weights = new Weights(file, `embedding${number}`, this.tokenizer.rows, scores + 1);
    this.cosine = config.cosine;
    this.own = new Float64Array(scores + 1);
    this.sums = new Float64Array(scores);
  }

  /** Add the scores of a word's scaled vector to its row, and that vector's square. */
  add(word: string, row: Float64Array): void {
    const { own, sums } = this;
    let total = 0;
    let squares = 0;
    sums.fill(0);
    for (const token of this.tokenizer.encode(word)) {
      this.weights.add(token, own.fill(0));
      const root = own[sums.length];
      for (let column = 0; column < sums.length; column++) sums[column] += root * own[column];
      const length = root * root;
      total += length;
      squares += length * length;
    }
    const length = Math.sqrt(this.cosine * total * total + (1 - this.cosine) * squares);
    const scale = 1 / Math.sqrt(length || 1);
    for (let column = 0; column < row.length; column++) {
      row[column] += column < sums.length ? scale * sums[column] : length;
    }
  }
}
