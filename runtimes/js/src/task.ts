/** From the heads' scores to one task's logits, probabilities and predictions. */

import { check } from "./container.js";
import type { TaskConfig } from "./manifest.js";

export type Label = string | number | boolean;
/** A label, a list of labels or a number. It is `null` where the task abstains. */
export type Prediction = Label | Label[] | null;

export interface Annotation {
  value: Prediction;
  /** The probability that the value is right, as a whole. A regression has none. */
  confidence: number | null;
  /** The likeliest labels, with their probabilities. */
  top: [Label, number][];
}

const KINDS = ["single-label", "ordinal", "multi-label", "regression"];

export class Task {
  private readonly exclusive: boolean;
  private readonly bias: Float64Array;
  private readonly logits: Float64Array;
  // The terms of all logits, one after another.
  private readonly ends: Int32Array;
  private readonly columns: Int32Array;
  private readonly weights: Float64Array;

  constructor(
    readonly config: TaskConfig,
    scores: number,
  ) {
    const { kind, labels, terms } = config;
    this.exclusive = kind === "single-label" || kind === "ordinal";
    this.bias = Float64Array.from(config.bias);
    this.logits = new Float64Array(terms.length);
    let end = 0;
    this.ends = Int32Array.from(terms, (row) => (end += row.length));
    this.columns = Int32Array.from(terms.flat(), ([column]) => column);
    this.weights = Float64Array.from(terms.flat(), ([, weight]) => weight);
    const fits =
      KINDS.includes(kind) &&
      terms.length === this.bias.length &&
      terms.length === (labels.length || 1) &&
      config.thresholds.length === (kind === "multi-label" ? labels.length : 0) &&
      this.columns.every((column) => column >= 0 && column < scores);
    check(fits, `the task '${config.name}' is invalid`);
  }

  value(scores: Float64Array, minConfidence: number): Prediction {
    if (this.exclusive && !minConfidence) return this.config.labels[this.stack(scores)];
    return this.annotation(scores, 0, minConfidence).value;
  }

  probabilities(scores: Float64Array): number[] {
    return this.calibrated(this.stack(scores));
  }

  annotation(scores: Float64Array, topK: number, minConfidence: number): Annotation {
    const { kind, labels, bounds, thresholds } = this.config;
    const best = this.stack(scores);
    if (kind === "regression") {
      const value = Math.min(Math.max(this.logits[0], bounds[0]), bounds[1]);
      return { value, confidence: null, top: [] };
    }
    const probabilities = this.calibrated(best);
    let value: Prediction = labels[best];
    let confidence = probabilities[best];
    if (!this.exclusive) {
      const chosen = probabilities.map((own, at) => own >= thresholds[at]);
      value = labels.filter((_, at) => chosen[at]);
      confidence = probabilities.reduce((all, own, at) => all * (chosen[at] ? own : 1 - own), 1);
    }
    const order =
      topK > 1 ? [...labels.keys()].sort((a, b) => probabilities[b] - probabilities[a]) : [best];
    return {
      value: confidence < minConfidence ? null : value,
      confidence,
      top: order.slice(0, topK).map((at) => [labels[at], probabilities[at]]),
    };
  }

  /** Fill `logits`, and return where the first of the highest is. */
  private stack(scores: Float64Array): number {
    const { logits, bias, ends, columns, weights } = this;
    let best = 0;
    for (let label = 0, term = 0; label < logits.length; label++) {
      let sum = 0;
      for (; term < ends[label]; term++) sum += weights[term] * scores[columns[term]];
      logits[label] = bias[label] + sum;
      if (logits[label] > logits[best]) best = label;
    }
    return best;
  }

  private calibrated(best: number): number[] {
    const scale = this.config.inverse_temperature;
    const logits = Array.from(this.logits);
    if (!this.exclusive) return logits.map((logit) => 1 / (1 + Math.exp(-scale * logit)));
    const odds = logits.map((logit) => Math.exp(scale * (logit - logits[best])));
    const total = odds.reduce((sum, own) => sum + own);
    return odds.map((own) => own / total);
  }
}
