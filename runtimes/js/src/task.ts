/** From the heads' scores to one task's logits, probabilities and predictions. */

import { check } from "./container.js";
import type { TaskConfig } from "./manifest.js";
import { Feature, type Values } from "./records.js";

export type Label = string | number | boolean;
/** A label, a list of labels or a number. It is `null` where the task abstains. */
export type Prediction = Label | Label[] | null;

export interface Annotation {
  value: Prediction;
  /** The probability that the value is right, as a whole. A regression has none. */
  confidence: number | null;
  /** The likeliest labels, with their probabilities. */
  top: [Label, number][];
  /** Where labels have parents: from the top down to the value, or to the last sure parent. */
  path?: Label[];
}

const KINDS = ["single-label", "ordinal", "multi-label", "regression"];

export class Task {
  private readonly exclusive: boolean;
  private readonly features: Feature[];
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
    const { kind, labels, terms, smoothing = 0 } = config;
    this.exclusive = kind === "single-label" || kind === "ordinal";
    this.bias = Float64Array.from(config.bias);
    this.features = (config.features ?? []).map((own) => new Feature(own, terms.length));
    this.logits = new Float64Array(terms.length);
    let end = 0;
    this.ends = Int32Array.from(terms, (row) => (end += row.length));
    this.columns = Int32Array.from(terms.flat(), ([column]) => column);
    this.weights = Float64Array.from(terms.flat(), ([, weight]) => weight);
    const byLabel = [config.label_confidences, config.paths, config.out_of_scope?.biases];
    const fits =
      KINDS.includes(kind) &&
      terms.length === this.bias.length &&
      terms.length === (labels.length || 1) &&
      config.thresholds.length === (kind === "multi-label" ? labels.length : 0) &&
      smoothing >= 0 &&
      smoothing < 1 &&
      byLabel.every((own) => !own || (this.exclusive && own.length === labels.length)) &&
      (config.catch_all === undefined || (this.exclusive && config.catch_all in labels)) &&
      this.columns.every((column) => column >= 0 && column < scores);
    check(fits, `the task '${config.name}' is invalid`);
  }

  /** `given` is the caller's threshold, which stands for all of the task's own. */
  value(scores: Float64Array, values?: Values, given?: number): Prediction {
    const { labels, min_confidence, label_confidences, catch_all } = this.config;
    const abstains = given ?? label_confidences ?? min_confidence;
    const plain = this.exclusive && !abstains && catch_all === undefined;
    if (plain) return labels[this.stack(scores, values)];
    return this.annotation(scores, values, 0, given).value;
  }

  probabilities(scores: Float64Array, values?: Values): number[] {
    return this.calibrated(this.stack(scores, values));
  }

  annotation(
    scores: Float64Array,
    values: Values | undefined,
    topK: number,
    given?: number,
  ): Annotation {
    const { kind, labels, bounds, thresholds, paths, min_confidence } = this.config;
    let best = this.stack(scores, values);
    if (kind === "regression") {
      const value = Math.min(Math.max(this.logits[0], bounds[0]), bounds[1]);
      return { value, confidence: null, top: [] };
    }
    const probabilities = this.calibrated(best);
    if (this.config.catch_all !== undefined) {
      best = probabilities.reduce((most, own, at) => (own > probabilities[most] ? at : most), 0);
    }
    let value: Prediction = labels[best];
    let confidence = probabilities[best];
    if (!this.exclusive) {
      const chosen = probabilities.map((own, at) => own >= thresholds[at]);
      value = labels.filter((_, at) => chosen[at]);
      confidence = probabilities.reduce((all, own, at) => all * (chosen[at] ? own : 1 - own), 1);
    }
    const order =
      topK > 1 ? [...labels.keys()].sort((a, b) => probabilities[b] - probabilities[a]) : [best];
    const unsure = confidence < (given ?? this.config.label_confidences?.[best] ?? min_confidence);
    const annotation: Annotation = {
      value: unsure ? null : value,
      confidence,
      top: order.slice(0, topK).map((at) => [labels[at], probabilities[at]]),
    };
    if (paths) {
      const least = given ?? this.config.parent_confidence ?? min_confidence;
      annotation.path = unsure ? surePart(paths, best, probabilities, least) : [...paths[best]];
    }
    return annotation;
  }

  /** Fill `logits`, and return where the first of the highest is. */
  private stack(scores: Float64Array, values?: Values): number {
    const { logits, ends, columns, weights } = this;
    let { bias } = this;
    for (const feature of this.features) {
      const added = values && feature.weights(values);
      if (added) bias = bias.map((own, label) => own + added[label]);
    }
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
    const { smoothing = 0 } = this.config;
    const least = smoothing / (this.exclusive ? this.logits.length : 2);
    return this.shares(best).map((own) => own * (1 - smoothing) + least);
  }

  private shares(best: number): number[] {
    const scale = this.config.inverse_temperature;
    const logits = Array.from(this.logits);
    if (!this.exclusive) return logits.map((logit) => 1 / (1 + Math.exp(-scale * logit)));
    const odds = logits.map((logit) => Math.exp(scale * (logit - logits[best])));
    const total = odds.reduce((sum, own) => sum + own);
    const { out_of_scope: scope, catch_all } = this.config;
    if (!scope) return odds.map((own) => own / total);
    const lead = scale * (logits[best] - logits.reduce((sum, own) => sum + own) / logits.length);
    const outside = 1 / (1 + Math.exp(-scope.biases[best] - scope.lead * lead));
    return odds.map((own, at) => (own / total) * (1 - outside) + (at === catch_all ? outside : 0));
  }
}

/** Return a label's path as far as the last parent whose labels together are likely enough. */
function surePart(paths: Label[][], label: number, chances: number[], least: number): Label[] {
  for (let part = paths[label].slice(0, -1); part.length; part = part.slice(0, -1)) {
    const under = (at: number) => part.every((name, level) => name === paths[at][level]);
    if (chances.reduce((sum, own, at) => (under(at) ? sum + own : sum), 0) >= least) return part;
  }
  return [];
}
