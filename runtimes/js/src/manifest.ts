/** The JSON that describes a file's arrays. */

import type { Label } from "./task.js";

export interface TaskConfig {
  name: string;
  kind: string;
  labels: Label[];
  bias: number[];
  terms: [number, number][][];
  inverse_temperature: number;
  smoothing?: number;
  min_confidence: number;
  thresholds: number[];
  bounds: [number, number];
  text?: string[];
  features?: FeatureConfig[];
  needs_features?: boolean;
  label_confidences?: number[];
  parent_confidence?: number;
  paths?: Label[][];
  catch_all?: number;
  out_of_scope?: { biases: number[]; lead: number };
}

export interface FeatureConfig {
  name: string;
  values: string[];
  edges: number[] | null;
  weights: number[][];
}

export interface HeadConfig {
  width: number;
  unseen_word: number;
  unseen_gram: number;
}

export type EmbeddingConfig = { cosine: number } & (
  | { tokenizer: "words" }
  | { tokenizer: "bpe"; prefix: string }
  | { tokenizer: "wordpiece" | "unigram"; longest: number; respelling: Record<string, string> }
);

export interface Manifest {
  tasks: TaskConfig[];
  main: string | null;
  heads: HeadConfig[];
  embeddings: EmbeddingConfig[];
  classes: string;
  casing: string;
  key_bits: Record<string, number>;
  steps: Record<string, number[]>;
}
