"""Starting and stopping the server."""

import gc
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn

from manyhead.errors import SettingError
from manyhead.kernels.jit import load_compiler
from manyhead.model.model import Model
from manyhead.progress import log
from manyhead.server.access import Access
from manyhead.server.app import application
from manyhead.server.connection import Connection

_FINISHING_SECONDS = 120


def serve(load: Callable[[], Model], name: str, host: str, port: int, no_key: bool) -> None:
    """Serve until SIGTERM or Ctrl-C, and then let the requests in flight finish."""
    with _listening_errors(host, port):
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    access = Access.of(host, str(address[0]), no_key)
    _warm(model := load())
    config = uvicorn.Config(
        application(model, name, access),
        http=Connection,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_FINISHING_SECONDS,
    )
    with _listening_errors(host, port):
        listener = socket.create_server(address, family=family, dualstack_ipv6=host == "::")
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Only uvloop would set it.
    server = uvicorn.Server(config)
    # Once it has stopped, uvicorn passes the signal on to these handlers.
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    gc.freeze()
    shown = f"[{address[0]}]" if family == socket.AF_INET6 else address[0]
    log.info(f"Serving {name} at http://{shown}:{listener.getsockname()[1]}/. Ctrl-C stops it.")
    server.run([listener])


@contextmanager
def _listening_errors(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "that is no host name").partition(" (while")[0]
        raise SettingError(
            f"Cannot listen on {host!r}, port {port}: {cause}. Give another --host or --port."
        ) from error


def _warm(model: Model) -> None:
    """Load or compile the kernels, so that no request waits for that."""
    load_compiler()
    for pair in {head.pair for head in model.heads.values()}:
        model.annotate([("a text", "another") if pair else "a text"], min_confidence=0)
    with suppress(SettingError):  # Some models have no shared embedding.
        model.embed(["a text"])
