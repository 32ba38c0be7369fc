"""Run the benchmarks and print their tables as Markdown, each with its commit and processor.

Each section runs in a process of its own and leaves its table in the results folder, so a run that
was interrupted goes on where it stopped. Time things only on a machine that does nothing else.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import pages

SECTIONS = {
    "headline": "headline",
    "unseen_whole": "quality",
    "wide": "quality",
    "pairs": "quality",
    "similarity": "quality",
    "vectors": "better",
    "embeddings": "better",
    "unseen": "adapter",
    "unseen_peers": "adapter",
    "source_tasks": "adapter",
    "adapter_languages": "adapter",
    "adapter_senteval": "adapter",
    "cascade_accuracy": "cascade",
    "cascade_transfer": "cascade",
    "cascade_together": "cascade",
    "cascade_pairs": "cascade",
    "cascade_wide": "cascade",
    "cascade_larger": "cascade",
    "cascade_multilingual": "cascade",
    "cascade_teacher": "cascade",
    "cascade_prediction": "cascade_speed",
    "cascade_setfit": "cascade_speed",
    "transfer": "sharing",
    "harm": "sharing",
    "many_sources": "sharing",
    "advice": "sharing",
    "comparing": "sharing",
    "labelling_names": "labelling",
    "labelling_suggest": "labelling",
    "labelling_audit": "labelling",
    "labelling_novelty": "labelling",
    "labelling_duplicates": "labelling",
    "labelling_distinct": "labelling",
    "second_month": "second_month",
    "features": "second_month",
    "dedupe_speed": "dedupe",
    "prediction": "prediction",
    "prediction_stages": "prediction",
    "many_labels": "speed",
    "many_heads": "speed",
    "pair_prediction": "speed",
    "embedding_speed": "speed",
    "scale": "scale",
    "streaming": "scale",
    "serving": "serving",
    "compact_size": "shipping",
    "compact_quality": "shipping",
    "compact_speed": "shipping",
    "recurrent": "neural",
    "adversarial": "neural",
    "gpu_training": "neural",
}
NEED_GPU = "cascade_pairs", "cascade_larger", "gpu_training"  # These run only by name.


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}")
    parser.add_argument("--results", type=Path, help="a folder in which to keep finished sections")
    parser.add_argument("--write", action="store_true", help="put the tables into the docs")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown sections: {', '.join(unknown)}")
    if not os.environ.get("MANYHEAD_DATA"):
        print("Skipped: set MANYHEAD_DATA to the folder that docs/benchmarks.md describes.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        results = arguments.results or Path(scratch)
        results.mkdir(parents=True, exist_ok=True)
        for name in arguments.sections or [name for name in SECTIONS if name not in NEED_GPU]:
            path = results / f"{name}.md"
            if arguments.child:
                section = getattr(importlib.import_module(f"benchmarks.{SECTIONS[name]}"), name)
                stamp = pages.stamp()  # First, since a section may give up cores.
                path.write_text(f"{section(Path(scratch))}\n\n{stamp}", "utf-8")
                return
            if not path.exists():
                command = [sys.executable, "-m", "benchmarks", name, "--child", "--results"]
                if code := subprocess.call([*command, results], stdout=sys.stderr):
                    sys.exit(f"The section {name} failed, with status {code}.")
            table = path.read_text("utf-8")
            print(f"## {name}\n\n{table}\n", flush=True)
            if arguments.write:
                pages.put(name, table)


if __name__ == "__main__":
    main()
