"""The process: its signals and its exit status. It imports little, so that these are set first."""

import _thread
import gc
import signal
import sys
import time
from typing import Any

_REPEAT_SECONDS = 0.05


class _Interrupts:
    """Turns SIGINT, SIGTERM and SIGHUP into `KeyboardInterrupt`, so that partial files are cleared.

    Python drops an exception that is raised in a finaliser or a callback from C, and imports may
    swallow one. So it is raised again and again, except while the last one is being handled.
    """

    def __init__(self) -> None:
        self.status, self.over, self._repeating = 0, False, False

    def listen(self) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        for name, handler in ("SIGINT", self._stop), ("SIGHUP", self._hang_up):
            # nohup and background jobs ignore these on purpose.
            if (number := getattr(signal, name, None)) and signal.getsignal(
                number
            ) != signal.SIG_IGN:
                signal.signal(number, handler)

    def _hang_up(self, number: int, _: Any) -> None:
        self.status = self.status or 128 + number
        signal.raise_signal(signal.SIGTERM)  # For which the server has a handler of its own.

    def _stop(self, number: int, _: Any) -> None:
        self.status = self.status or 128 + number
        if not self._repeating:
            self._repeating = True
            sys.unraisablehook = lambda _: None
            signal.signal(signal.SIGTERM, self._stop)  # Ray puts its own there.
            _thread.start_new_thread(self._repeat, ())  # `threading` takes locks that may be held.
        if not self.over and (number == signal.SIGINT or not _is_unwinding()):
            raise KeyboardInterrupt

    def _repeat(self) -> None:
        while not self.over:
            time.sleep(_REPEAT_SECONDS)
            _thread.interrupt_main(signal.SIGTERM)


def _is_unwinding() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def main() -> None:
    interrupts, status = _Interrupts(), 0
    try:
        interrupts.listen()
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        # The cycle collector finds little here, and its scans of Numba's many objects are slow.
        gc.set_threshold(200_000)
        from manyhead.cli.app import run

        status = run(sys.argv[1:])
    except BaseException:
        if (
            not interrupts.status
        ):  # Otherwise it is the interrupt, in whatever form it was passed on.
            raise
    finally:
        interrupts.over = True
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Exiting may wait for a thread.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    sys.exit(interrupts.status or status)
