/** Tokenising a word into the rows of a static embedding. */

import { check, type Container } from "./container.js";
import { codePoints, Key, lowKey } from "./hashing.js";
import type { EmbeddingConfig } from "./manifest.js";
import { Keys } from "./tables.js";

const WORD_START = "\u2581";
const NO_MERGE = 2 ** 30 - 1;
const SKIP_COST = 2_560_000; // Of passing over a character that is in no token.

export interface Tokenizer {
  rows: number;
  encode(word: string): number[];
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
  const key = new Key();
  return {
    rows: keys.count,
    encode: (word) => [keys.find(key.ofWord(word).low)].filter((row) => row >= 0),
  };
}

/** The rows are the 256 bytes, then the characters, then the result of each merge by rank. */
function bytePairs(file: Container, name: string, prefix: string): Tokenizer {
  const points = file.ascending(`${name}.characters`);
  const characters = new Map(Array.from(points, (point, at) => [point, 256 + at]));
  const left = file.integers(`${name}.left`);
  const right = file.integers(`${name}.right`);
  check(left.length === right.length, `the merges of '${name}' are uneven`);
  const rows = 256 + points.length + left.length;
  const merges = new Map<number, number>();
  left.forEach((side, rank) => merges.set(side * rows + right[rank], 256 + points.length + rank));
  const merged = (first: number, second: number) => merges.get(first * rows + second) ?? NO_MERGE;
  const encoder = new TextEncoder();

  function encode(word: string): number[] {
    const tokens: number[] = [];
    for (const point of codePoints(prefix + word)) {
      const row = characters.get(point) ?? (point < 0x80 ? point : -1);
      if (row >= 0) tokens.push(row);
      else tokens.push(...encoder.encode(String.fromCodePoint(point)));
    }
    const results = tokens.slice(1).map((token, at) => merged(tokens[at], token));
    for (let best; (best = Math.min(...results)) < NO_MERGE;) {
      const at = results.indexOf(best);
      tokens.splice(at, 2, best);
      results.splice(at, 1);
      if (at > 0) results[at - 1] = merged(tokens[at - 1], best);
      if (at < results.length) results[at] = merged(best, tokens[at + 1]);
    }
    return tokens;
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

  function encode(word: string): number[] {
    const spelled = Array.from(word, (character) => respelling.get(character) ?? character);
    const points = codePoints(WORD_START + spelled.join(""));
    // From the end: the cost of the best way on from each place, its first token and its end.
    const best = Array.from({ length: points.length + 1 }, () => ({ cost: 0, row: -1, end: 0 }));
    for (let first = points.length - 1; first >= 0; first--) {
      const skipped = costs ? best[first + 1].cost + SKIP_COST : Infinity;
      best[first] = { cost: skipped, row: -1, end: first + 1 };
      state.startWord();
      for (let end = first + 1; end <= Math.min(first + longest, points.length); end++) {
        const row = keys.find(lowKey(state.absorb(points[end - 1])));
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
