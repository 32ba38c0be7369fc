/** Tokenising a word into the rows of a static embedding. */

import { check, type Container } from "./container.js";
import { codePoints, Key } from "./hashing.js";
import type { EmbeddingConfig } from "./manifest.js";
import { Keys } from "./tables.js";

const WORD_START = "\u2581";
const SKIP_COST = 2_560_000; // Of passing over a character that is in no token.

export interface Tokenizer {
  rows: number;
  /** A word is given as its code points, and as the low half of its key. */
  encode(word: number[], key: number): number[];
}

export function readTokenizer(file: Container, name: string, config: EmbeddingConfig): Tokenizer {
  switch (config.tokenizer) {
    case "words":
      return wholeWords(new Keys(file, name));
    case "bpe":
      return bytePairs(file, name, config.prefix);
    case "wordpiece":
    case "unigram": {
      const costs = config.tokenizer === "unigram" ? file.integers(`${name}.costs`) : null;
      const respelling = new Map(Object.entries(config.respelling));
      return listedTokens(new Keys(file, name), costs, config.longest, respelling);
    }
    default:
      throw new Error(`the tokenizer of '${name}' is unknown`);
  }
}

function wholeWords(keys: Keys): Tokenizer {
  return { rows: keys.count, encode: (_, key) => [keys.find(key)].filter((row) => row >= 0) };
}

/** The rows are the 256 bytes, then the characters, then the result of each merge by rank. */
function bytePairs(file: Container, name: string, prefix: string): Tokenizer {
  const points = file.ascending(`${name}.characters`);
  const characters = new Map(Array.from(points, (point, at) => [point, 256 + at]));
  const left = file.integers(`${name}.left`);
  const right = file.integers(`${name}.right`);
  check(left.length === right.length, `the merges of '${name}' are uneven`);
  const rows = 256 + points.length + left.length;
  const firstMerge = 256 + points.length;
  // An open-addressing table of ranks, which is several times as fast as a Map.
  const shift = Math.clz32(left.length) - 2;
  const ranks = new Int32Array(2 ** (32 - shift)).fill(-1);
  const start = codePoints(prefix);
  const encoder = new TextEncoder();

  function slot(first: number, second: number): number {
    let at = Math.imul(Math.imul(first, 0x85ebca6b) ^ second, 0x9e3779b1) >>> shift;
    while (ranks[at] >= 0 && (left[ranks[at]] !== first || right[ranks[at]] !== second)) {
      at = (at + 1) & (ranks.length - 1);
    }
    return at;
  }
  left.forEach((side, rank) => (ranks[slot(side, right[rank])] = rank));

  function encode(word: number[]): number[] {
    const tokens: number[] = [];
    for (let at = -start.length; at < word.length; at++) {
      const point = at < 0 ? start[at + start.length] : word[at];
      const row = characters.get(point) ?? (point < 0x80 ? point : -1);
      if (row >= 0) tokens.push(row);
      else tokens.push(...encoder.encode(String.fromCodePoint(point)));
    }
    const merges = [];
    for (let at = 1; at < tokens.length; at++) merges.push(ranks[slot(tokens[at - 1], tokens[at])]);
    for (;;) {
      let best = -1;
      for (let at = 0; at < merges.length; at++) {
        if (merges[at] >= 0 && (best < 0 || merges[at] < merges[best])) best = at;
      }
      if (best < 0) return tokens;
      tokens[best] = firstMerge + merges[best];
      for (let at = best + 1; at < merges.length; at++) {
        tokens[at] = tokens[at + 1];
        merges[at - 1] = merges[at];
      }
      tokens.pop();
      merges.pop();
      if (best > 0) merges[best - 1] = ranks[slot(tokens[best - 1], tokens[best])];
      if (best < merges.length) merges[best] = ranks[slot(tokens[best], tokens[best + 1])];
    }
  }
  return { rows, encode };
}

/** Unigram takes the tokens of the lowest total cost. WordPiece has none, and takes the longest. */
function listedTokens(
  keys: Keys,
  costs: Uint32Array | null,
  longest: number,
  respelling: Map<string, string>,
): Tokenizer {
  check(!costs || costs.length === keys.count, "its tokens lack costs");
  const state = new Key();

  function encode(word: number[]): number[] {
    const characters = word.map((point) => String.fromCodePoint(point));
    const spelled = characters.map((character) => respelling.get(character) ?? character);
    const points = codePoints(WORD_START + spelled.join(""));
    // From the end: the cost of the best way on from each place, its first token and its end.
    const best = Array.from({ length: points.length + 1 }, () => ({ cost: 0, row: -1, end: 0 }));
    for (let first = points.length - 1; first >= 0; first--) {
      const skipped = costs ? best[first + 1].cost + SKIP_COST : Infinity;
      best[first] = { cost: skipped, row: -1, end: first + 1 };
      state.startWord();
      for (let end = first + 1; end <= Math.min(first + longest, points.length); end++) {
        const row = keys.find(state.absorb(points[end - 1]));
        if (row < 0) continue;
        const cost = best[end].cost + (costs ? costs[row] : 0);
        if (!costs || cost < best[first].cost) best[first] = { cost, row, end };
      }
    }
    const tokens = [];
    if (points.length > 1 && best[0].cost < Infinity) {
      for (let at = 0; at < points.length; at = best[at].end) tokens.push(best[at].row);
    }
    return tokens.filter((row) => row >= 0);
  }
  return { rows: keys.count, encode };
}
