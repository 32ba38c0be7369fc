/** Each subword's scores, and in the last column the root of its vector's length. */

import type { Container } from "./container.js";
import { readTokenizer, type Tokenizer } from "./subwords.js";
import { Weights } from "./tables.js";

export class Embedding {
  private readonly tokenizer: Tokenizer;
  private readonly weights: Weights;
  private readonly cosine: number;
  private readonly sums: Float64Array;

  constructor(file: Container, number: number, scores: number) {
    const config = file.manifest.embeddings[number];
    this.tokenizer = readTokenizer(file, `embedding${number}`, config);
    this.weights = new Weights(file, `embedding${number}`, this.tokenizer.rows, scores + 1);
    this.cosine = config.cosine;
    this.sums = new Float64Array(scores);
  }

  /** Add the scores of a word's scaled vector to its row, and that vector's square. */
  add(points: number[], wordKey: number, row: Float64Array): void {
    const { sums } = this;
    const { codes, steps } = this.weights;
    let total = 0;
    let squares = 0;
    for (const token of this.tokenizer.encode(points, wordKey)) {
      const first = token * steps.length;
      const root = codes[first + sums.length] * steps[sums.length];
      for (let column = 0; column < sums.length; column++) {
        sums[column] += root * codes[first + column];
      }
      const length = root * root;
      total += length;
      squares += length * length;
    }
    const length = Math.sqrt(this.cosine * total * total + (1 - this.cosine) * squares);
    const scale = 1 / Math.sqrt(length || 1);
    for (let column = 0; column < sums.length; column++) {
      row[column] += scale * sums[column] * steps[column];
      sums[column] = 0;
    }
    for (let column = sums.length; column < row.length; column++) row[column] += length;
  }
}
