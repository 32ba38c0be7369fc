"""Which code a figure was measured by."""

import subprocess
from contextlib import suppress
from importlib.resources import files

from manyhead.version import __version__


def current() -> str:
    """Name the commit of the manyhead that is imported, or for an installed one its version."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(files("manyhead")), *arguments]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()

    with suppress(OSError, subprocess.CalledProcessError):
        if git("ls-files", "../../src/manyhead/version.py"):  # Else it is somebody else's.
            changed = " with uncommitted changes" * bool(git("status", "--porcelain", "--", "."))
            return f"commit {git('rev-parse', '--short', 'HEAD')}{changed}"
    return f"version {__version__}"
