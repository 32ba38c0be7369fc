/**
 * Predictions from the file that `manyhead export --format compact` writes.
 * docs/compact-format.md in manyhead's repository describes the file, and every step taken here.
 */

export { ModelError } from "./container.js";
export { load } from "./model.js";
export type { AnnotateOptions, Model, PredictOptions } from "./model.js";
export type { Inputs } from "./records.js";
export type { Annotation, Label, Prediction } from "./task.js";
