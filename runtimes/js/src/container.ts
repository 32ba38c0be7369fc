/** The file: safetensors, in which each tensor is the bytes of one compressed array. */

import type { Manifest } from "./manifest.js";

const FORMAT = "manyhead-compact";
const VERSIONS = ["1", "2"];
const START_BYTES = 128;

/** A file that is no compact model, is damaged, or needs a newer runtime. */
export class ModelError extends Error {
  override name = "ModelError";
}

export function check(condition: unknown, fault: string): asserts condition {
  if (!condition) throw new Error(fault);
}

export class Container {
  readonly manifest: Manifest;

  private constructor(private readonly arrays: Map<string, Uint8Array>) {
    this.manifest = parsed(this.bytes("manifest")) as Manifest;
  }

  static async open(data: Uint8Array): Promise<Container> {
    const start = String.fromCharCode(...data.subarray(0, START_BYTES));
    if (start[8] !== "{" || !start.includes(`"${FORMAT}"`)) {
      throw new ModelError(
        "These bytes are not a compact model, or its start is damaged. " +
          "Write one with: manyhead export MODEL --format compact",
      );
    }
    const end = 8 + Number(new DataView(data.buffer, data.byteOffset).getBigUint64(0, true));
    check(end <= data.length, "it is cut short");
    const { __metadata__: metadata, ...places } = parsed(data.subarray(8, end)) as Record<
      string,
      { version: string; data_offsets: [number, number] }
    >;
    if (!VERSIONS.includes(metadata.version)) {
      throw new ModelError(
        `The model has format version ${metadata.version}, and this runtime reads up to version ` +
          `${VERSIONS.at(-1)}. Upgrade it.`,
      );
    }
    const size = end + Math.max(...Object.values(places).map((place) => place.data_offsets[1]));
    check(size === data.length, `it has ${data.length} bytes and not ${size}`);
    const arrays = Object.entries(places).map(async ([name, place]) => {
      const stream = data.subarray(end).subarray(...place.data_offsets);
      return [name, await inflated(stream, name)] as const;
    });
    return new Container(new Map(await Promise.all(arrays)));
  }

  bytes(name: string): Uint8Array {
    const found = this.arrays.get(name);
    check(found, `'${name}' is missing`);
    return found;
  }

  /** Return 32-bit numbers, which are stored as all first bytes, all second bytes, and on. */
  integers(name: string): Uint32Array {
    const planes = this.bytes(name);
    const numbers = new Uint32Array(planes.length >>> 2);
    for (let byte = 0, at = 0; byte < 4; byte++) {
      for (let row = 0; row < numbers.length; row++) numbers[row] |= planes[at++] << (8 * byte);
    }
    return numbers;
  }

  /** Return numbers that are stored as the gaps between them. */
  ascending(name: string): Uint32Array {
    const numbers = this.integers(name);
    for (let row = 1; row < numbers.length; row++) numbers[row] += numbers[row - 1];
    return numbers;
  }
}

function parsed(json: Uint8Array): unknown {
  return JSON.parse(new TextDecoder().decode(json));
}

async function inflated(stream: Uint8Array, name: string): Promise<Uint8Array> {
  const source = new Blob([new Uint8Array(stream)]).stream();
  try {
    const whole = new Response(source.pipeThrough(new DecompressionStream("deflate")));
    return new Uint8Array(await whole.arrayBuffer());
  } catch (cause) {
    throw new Error(`'${name}' does not match its checksum`, { cause });
  }
}
