"""The process: its signals and its exit status. It imports little, so that these are set first."""

import gc
import os
import signal
import sys
from typing import Any

_RETRY_SECONDS = 0.05


class _Interrupts:
    """Turns SIGINT, SIGTERM and SIGHUP into `KeyboardInterrupt`, so that partial files are cleared.

    Python drops an exception that is raised in a finaliser or a callback from C, and imports may
    swallow one. So the handler sets an alarm for itself, to see that the program is stopping.
    """

    def __init__(self) -> None:
        self.status, self.over = 0, False

    def listen(self) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        for name in "SIGINT", "SIGHUP":
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, self._stop)

    def _stop(self, number: int, _: Any) -> None:
        self.status = self.status or 128 + number
        if self.over:
            return
        if number == getattr(signal, "SIGHUP", None):
            signal.raise_signal(signal.SIGTERM)  # For which the server has a handler of its own.
            return
        sys.unraisablehook = lambda _: None
        if hasattr(signal, "setitimer"):
            signal.signal(signal.SIGALRM, self._stop)
            signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)
        if number == signal.SIGINT or not _is_unwinding():
            raise KeyboardInterrupt


def _is_unwinding() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def main() -> None:
    interrupts, status = _Interrupts(), 0
    try:
        interrupts.listen()
        # Windows would give a pipe or a file its code page, which lacks most scripts.
        utf_8 = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
        streams: Any = filter(None, (sys.stdout, sys.stderr))
        for stream in streams:
            stream.reconfigure(encoding="utf-8" if utf_8 else None, errors="backslashreplace")
        # The cycle collector finds little here, and its scans of Numba's many objects are slow.
        gc.set_threshold(200_000)
        # Or pydantic looks through every installed package for them.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
        from manyhead.cli.app import run

        status = run(sys.argv[1:])
    except BaseException:
        if not interrupts.status:  # Or it is the interrupt, in whatever form it was passed on.
            raise
    finally:
        interrupts.over = True
    if hasattr(signal, "SIGALRM"):
        signal.signal(signal.SIGALRM, signal.SIG_IGN)  # As Python ends, an alarm would kill it.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Exiting may wait for a thread.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    sys.exit(interrupts.status or status)
