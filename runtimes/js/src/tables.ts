/** Sorted keys, and matrices of quantised weights. */

import { check, type Container } from "./container.js";

/** The file holds only the low bits of each key. */
export class Keys {
  readonly count: number;
  private readonly values: Int32Array;
  private readonly mask: number;
  private readonly shift: number;
  /** Where the keys begin that share their highest bits. Most such buckets are empty. */
  private readonly starts: Int32Array;

  constructor(file: Container, name: string) {
    const bits = file.manifest.key_bits[name];
    check(bits >= 1 && bits <= 32, `the keys of '${name}' are invalid`);
    this.values = new Int32Array(file.ascending(`${name}.keys`).buffer);
    this.count = this.values.length;
    this.mask = (2 ** bits - 1) | 0;
    this.shift = Math.max(bits - (33 - Math.clz32(this.count)), 0);
    this.starts = new Int32Array(2 ** (bits - this.shift) + 1);
    for (const key of this.values) this.starts[(key >>> this.shift) + 1]++;
    for (let at = 1; at < this.starts.length; at++) this.starts[at] += this.starts[at - 1];
  }

  /** Return the row of the key that has this low half, or -1. */
  find(low: number): number {
    const key = low & this.mask;
    const bucket = key >>> this.shift;
    for (let row = this.starts[bucket], end = this.starts[bucket + 1]; row < end; row++) {
      if (this.values[row] === key) return row;
    }
    return -1;
  }
}

/** A weight is a signed byte times its column's step. The file has them column by column. */
export class Weights {
  readonly steps: Float64Array;
  /** Row by row, and then a row of zeros. */
  readonly codes: Int8Array;
  private readonly zeros: number;

  constructor(file: Container, name: string, rows: number, columns: number) {
    const stored = file.bytes(`${name}.weights`);
    this.steps = Float64Array.from(file.manifest.steps[name]);
    const fits = this.steps.length === columns && stored.length === rows * columns;
    check(fits, `'${name}' has the wrong size`);
    this.zeros = rows;
    this.codes = new Int8Array(stored.length + columns);
    for (let column = 0, at = 0; column < columns; column++) {
      for (let row = 0; row < rows; row++) this.codes[row * columns + column] = stored[at++];
    }
  }

  /** Add the first so many of these rows to the sums. Four at a time is about twice as fast. */
  add(rows: Int32Array, count: number, sums: Float64Array): void {
    const { codes, steps, zeros } = this;
    const width = steps.length;
    for (let at = 0; at < count; at += 4) {
      const a = width * rows[at];
      const b = width * (at + 1 < count ? rows[at + 1] : zeros);
      const c = width * (at + 2 < count ? rows[at + 2] : zeros);
      const d = width * (at + 3 < count ? rows[at + 3] : zeros);
      for (let n = 0; n < width; n++) {
        sums[n] += (codes[a + n] + codes[b + n] + codes[c + n] + codes[d + n]) * steps[n];
      }
    }
  }
}
