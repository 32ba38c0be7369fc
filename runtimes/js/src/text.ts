/** Normalising text. The properties of characters come from the file, not from this engine. */

import { check, type Container } from "./container.js";
import { codePoints } from "./hashing.js";

// Then come those that stand alone, and those that were unassigned at export, which do too.
export const SPACE = 0;
export const LETTER = 1;
export const MARK = 2;
const CLASSES = "slmou";
const UNASSIGNED = CLASSES.indexOf("u");
const CASING = "nci";

const NOT_ASCII = /[\u0080-\uffff]/;
const SURROGATE = /\p{Surrogate}/gu;
const INVISIBLE = /[\ufe00-\ufe0f\u00ad\u200c-\u200f\u202a-\u202e\u2060-\u2069\ufeff]/g;
const FINAL = /ci*(?=c(?!i*c))/g; // What comes before the last of several cased letters.

export class Normaliser {
  readonly classes: Uint8Array;
  private readonly casing: Uint8Array;

  constructor(file: Container) {
    this.classes = readProperty(file, "classes", CLASSES);
    this.casing = readProperty(file, "casing", CASING);
  }

  normalise(text: string): string {
    if (!NOT_ASCII.test(text)) return text.toLowerCase();
    text = text.replace(SURROGATE, "?").replace(INVISIBLE, "");
    // A newer engine may know how to normalise a character that the model saw unchanged.
    let result = "";
    let first = 0;
    for (let at = 0; at < text.length;) {
      const point = text.codePointAt(at)!;
      const end = at + (point > 0xffff ? 2 : 1);
      if (this.classes[point] === UNASSIGNED) {
        result += this.folded(text.slice(first, at)) + text.slice(at, end);
        first = end;
      }
      at = end;
    }
    result += this.folded(text.slice(first));
    return result.replace(/[\u2018\u2019]/g, "'").replace(/[\u201c\u201d]/g, '"');
  }

  private folded(raw: string): string {
    const text = raw.normalize("NFKC");
    if (!text.includes("Σ")) return text.toLowerCase();
    const casing = codePoints(text).map((point) => CASING[this.casing[point]]);
    const befores = casing.join("").matchAll(FINAL);
    const finals = new Set(Array.from(befores, (found) => found.index + found[0].length));
    const characters = Array.from(text, (own, at) => (own === "Σ" ? "σς"[+finals.has(at)] : own));
    return characters.join("").toLowerCase();
  }
}

/** Return for every code point the place of its letter among `letters`. */
function readProperty(file: Container, name: "classes" | "casing", letters: string): Uint8Array {
  const starts = file.ascending(`${name}.starts`);
  const values = new Uint8Array(0x110000);
  check(starts.length === file.manifest[name].length, `'${name}' is uneven`);
  starts.forEach((start, run) => {
    values.fill(letters.indexOf(file.manifest[name][run]), start, starts[run + 1]);
  });
  return values;
}
