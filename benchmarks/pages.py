"""The tables' places in the docs, and the line under each that says where it was measured."""

import os
import platform
import re
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

from manyhead.parallel import usable_cores

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("results/*.md"))]


def stamp() -> str:
    cores = f"{usable_cores()} core{'s' * (usable_cores() > 1)}"
    return f"*Measured at commit {_commit()}, on {cores} of {_processor()}{_gpu()}.*"


def _commit() -> str:
    """That of the manyhead which is imported. Writing tables into the docs leaves it clean."""

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(files("manyhead")), *arguments]
        return subprocess.check_output(command, text=True).strip()

    changed = git("status", "--porcelain", "--", ":/src", ":/runtimes", ":/benchmarks")
    return git("rev-parse", "--short", "HEAD") + (" with uncommitted changes" if changed else "")


def _processor() -> str:
    about = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", about)
    vectors = " (AVX-512)" if " avx512f" in about else " (AVX2)" if " avx2" in about else ""
    return (name[1] if name else platform.machine()) + vectors


def _gpu() -> str:
    if not (shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES", "all")):
        return ""
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    found = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if found.returncode else f", with an {found.stdout.splitlines()[0]}"


def _between(name: str) -> re.Pattern[str]:
    return re.compile(f"(?s)(?<=<!-- {name} -->\n).*(?=<!-- /{name} -->)")


def written(name: str) -> dict[Path, str]:
    """Return the section's content, by each page that has a place for it."""
    places = {path: _between(name).search(path.read_text("utf-8")) for path in PAGES}
    return {path: match[0].strip() for path, match in places.items() if match}


def put(name: str, content: str) -> None:
    for path in written(name):
        page = path.read_text("utf-8")
        path.write_text(_between(name).sub(lambda _: f"{content}\n", page), "utf-8")
