/** Inputs: texts, or records with their joined text and their features. */

import { check } from "./container.js";
import type { FeatureConfig, TaskConfig } from "./manifest.js";

/** Texts, or records with the task's columns as their keys. */
export type Inputs = Iterable<string> | Iterable<object>;
/** A record's features: numbers, or categories. A blank is "". */
export type Values = Map<string, number | string>;

const NUMBER = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;

/** A column's tokens: one for each of `values`, and for numbers one for each range after those. */
export class Feature {
  private readonly tokens: Map<string, number>;

  constructor(
    private readonly config: FeatureConfig,
    width: number,
  ) {
    const { name, values, edges, weights } = config;
    this.tokens = new Map(values.map((value, token) => [value, token]));
    const count = values.length + (edges ? edges.length + 1 : 0);
    const fits = weights.length === count && weights.every((row) => row.length === width);
    check(fits, `the feature '${name}' is invalid`);
  }

  /** Return what the value adds to the logits, if it is a known one. */
  weights(given: Values): number[] | undefined {
    const { name, values, edges, weights } = this.config;
    const value = given.get(name)!;
    if (edges && typeof value === "number") {
      return weights[values.length + edges.filter((edge) => edge <= value).length];
    }
    return weights[this.tokens.get(String(value).normalize("NFC").toLowerCase()) ?? -1];
  }
}

/**
 * Return each input's text, and if they are records, their features. `promised` says that the
 * tasks' own thresholds will apply.
 */
export function read(
  inputs: Inputs,
  tasks: TaskConfig[],
  promised = false,
): { texts: string[]; values: Values[] } {
  if (typeof inputs === "string" || !inputs?.[Symbol.iterator]) {
    throw new TypeError(`The inputs are of type ${typeof inputs}. Give an array of texts.`);
  }
  const list: unknown[] = [...inputs];
  const records = isRecord(list[0]);
  const wrong = list.findIndex((item) => (records ? !isRecord(item) : typeof item !== "string"));
  if (wrong >= 0) {
    const fault = `Input ${wrong} is of type ${typeof list[wrong]}`;
    throw new TypeError(`${fault}. Give single texts, or else only records.`);
  }
  const needing = tasks.find((task) => task.needs_features);
  if (needing && promised && list.length && !records) {
    throw new RangeError(
      `Task '${needing.name}' keeps its precision only with its features. Give records, with ` +
        "null for a blank. To go by text alone with no promise, give minConfidence.",
    );
  }
  if (!records) return { texts: list as string[], values: [] };
  const keys = tasks.length ? textKeys(list[0], tasks) : [];
  const features = tasks.flatMap((task) => task.features ?? []);
  return {
    texts: list.map((record, at) =>
      keys
        .map((key) => String(cell(record, key, at)))
        .filter(Boolean)
        .join(" "),
    ),
    values: list.map(
      (record, at) => new Map(features.map((own) => [own.name, valueOf(record, own, at)])),
    ),
  };
}

function isRecord(item: unknown): boolean {
  return typeof item === "object" && item !== null && !Array.isArray(item);
}

/** Choose among the keys that several tasks read. */
function textKeys(record: unknown, tasks: TaskConfig[]): string[] {
  const choices = new Map(tasks.map(({ text = ["text"] }) => [JSON.stringify(text), text]));
  const fitting = [...choices].filter(([, keys]) =>
    keys.every((key) => follow(record, key) !== undefined),
  );
  if (fitting.length === 1) return fitting[0][1];
  if (fitting.length) {
    const shown = fitting.map(([name]) => name).join(" and ");
    throw new RangeError(`Input 0 has ${shown}, which different tasks read. Name the task.`);
  }
  const shown = [...choices.keys()].join(" or ");
  throw new RangeError(`Input 0 needs the keys ${shown}. Give each, with null for a blank.`);
}

/** Follow a key, or else a dotted path. */
function follow(record: unknown, path: string): unknown {
  if (typeof record !== "object" || record === null) return undefined;
  const own = (key: string): unknown =>
    Object.hasOwn(record, key) ? Reflect.get(record, key) : undefined;
  const dot = path.indexOf(".");
  if (own(path) !== undefined || dot < 0) return own(path);
  return follow(own(path.slice(0, dot)), path.slice(dot + 1));
}

function cell(record: unknown, key: string, at: number): string | number | boolean {
  const found = follow(record, key);
  if (found === undefined) {
    throw new RangeError(`Input ${at} lacks '${key}'. Give it, with null for a blank.`);
  }
  if (found === null || Number.isNaN(found)) return "";
  if (typeof found === "string" || typeof found === "number" || typeof found === "boolean") {
    return found;
  }
  throw new RangeError(`Input ${at} has an object as '${key}'. Give a string or a number.`);
}

function valueOf(record: unknown, { name, edges }: FeatureConfig, at: number): number | string {
  const found = cell(record, name, at);
  const text = String(edges && typeof found === "boolean" ? +found : found).trim();
  if (!edges || !text) return text;
  if (NUMBER.test(text) && Number.isFinite(+text)) return +text;
  const shown = JSON.stringify(text.slice(0, 60));
  throw new RangeError(
    `Input ${at} has ${shown} as '${name}'. Give a number, or null for a blank.`,
  );
}
