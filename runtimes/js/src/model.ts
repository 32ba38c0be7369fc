import { check, Container, ModelError } from "./container.js";
import { type Inputs, read } from "./records.js";
import { Scorer } from "./scorer.js";
import { type Annotation, type Label, type Prediction, Task } from "./task.js";

export interface PredictOptions {
  /** Abstain below this confidence. By default, below the threshold of training. */
  minConfidence?: number;
}

export interface AnnotateOptions extends PredictOptions {
  /** How many of the likeliest labels to list. By default one. */
  topK?: number;
}

/** Open a compact file, given as its bytes. Rejects with a `ModelError` if it is damaged. */
export async function load(bytes: ArrayBuffer | ArrayBufferView): Promise<Model> {
  if (typeof bytes?.byteLength !== "number") {
    throw new TypeError("load takes the file's bytes. Read or fetch the file, and await them.");
  }
  const data = ArrayBuffer.isView(bytes)
    ? new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength)
    : new Uint8Array(bytes);
  try {
    return new Model(await Container.open(data));
  } catch (cause) {
    if (cause instanceof ModelError) throw cause;
    const fault = (cause as Error).message;
    throw new ModelError(`The model is damaged: ${fault}. Copy it afresh, or export again.`, {
      cause,
    });
  }
}

/** What `load` gives. `task` may be left out where the model has a main task, or only one. */
export class Model {
  readonly #scorer: Scorer;
  readonly #tasks: Map<string, Task>;
  readonly #main: string | null;

  constructor(file: Container) {
    const { tasks, main } = file.manifest;
    this.#scorer = new Scorer(file);
    this.#tasks = new Map(tasks.map((task) => [task.name, new Task(task, this.#scorer.count)]));
    check(tasks.length && (main === null || this.#tasks.has(main)), "its tasks are invalid");
    this.#main = tasks.length === 1 ? tasks[0].name : main;
  }

  get tasks(): string[] {
    return [...this.#tasks.keys()];
  }

  /** Return a task's labels, in the order of `predictProba`'s columns. */
  labels(task?: string): Label[] {
    return [...this.#task(task).config.labels];
  }

  /** Return one prediction for each text. */
  predict(inputs: Inputs, task?: string, options: PredictOptions = {}): Prediction[] {
    const own = this.#task(task);
    checkOptions(options, ["minConfidence"]);
    const { texts, values } = read(inputs, [own.config], options.minConfidence == null);
    return texts.map((text, at) =>
      own.value(this.#scorer.scores(text), values[at], options.minConfidence),
    );
  }

  /** Return for each text the calibrated probability of each of `labels(task)`. */
  predictProba(inputs: Inputs, task?: string): number[][] {
    const own = this.#task(task);
    if (own.config.kind === "regression") {
      throw new RangeError(`Task '${own.config.name}' predicts numbers, not classes. Use predict.`);
    }
    const { texts, values } = read(inputs, [own.config]);
    return texts.map((text, at) => own.probabilities(this.#scorer.scores(text), values[at]));
  }

  /** Run several tasks in one pass, by default all. Return `{task: annotation}` for each text. */
  annotate(
    inputs: Inputs,
    tasks?: string | readonly string[],
    options: AnnotateOptions = {},
  ): Record<string, Annotation>[] {
    const chosen = [tasks ?? this.tasks].flat().map((name) => this.#task(name));
    checkOptions(options, ["minConfidence", "topK"]);
    const { texts, values } = read(
      inputs,
      chosen.map((task) => task.config),
      options.minConfidence == null,
    );
    return texts.map((text, at) => {
      const scores = this.#scorer.scores(text);
      const entries = chosen.map((task) => {
        const annotation = task.annotation(
          scores,
          values[at],
          options.topK ?? 1,
          options.minConfidence,
        );
        return [task.config.name, annotation] as const;
      });
      return Object.fromEntries(entries);
    });
  }

  #task(given: string | undefined): Task {
    const name = given ?? this.#main;
    const task = name === null ? undefined : this.#tasks.get(name);
    if (task) return task;
    const fault =
      name === null ? "The model has several tasks" : `Unknown task ${JSON.stringify(name)}`;
    throw new RangeError(`${fault}. Name one of: ${JSON.stringify(this.tasks).slice(1, -1)}.`);
  }
}

function checkOptions(options: AnnotateOptions, known: string[]): void {
  if (typeof options !== "object" || Object.keys(options).some((key) => !known.includes(key))) {
    throw new TypeError(`The options must be an object with only: ${known.join(", ")}.`);
  }
  const least = options.minConfidence ?? 0;
  if (!(typeof least === "number" && least >= 0 && least <= 1)) {
    throw new RangeError(`minConfidence cannot be ${least}. Give a number from 0 to 1.`);
  }
  const topK = options.topK ?? 1;
  if (!Number.isInteger(topK) || topK < 1) {
    throw new RangeError(`topK cannot be ${topK}. Give a whole number of 1 or more.`);
  }
}
