"""Starting and stopping the server."""

import gc
import ipaddress
import os
import signal
import socket
from contextlib import suppress

import uvicorn

from manyhead.errors import SettingError
from manyhead.model.model import Model, heads_of
from manyhead.progress import log
from manyhead.server.app import application
from manyhead.server.connection import Connection

KEY_VARIABLE = "MANYHEAD_API_KEY"
_FINISHING_SECONDS = 120


def serve(model: Model, name: str, host: str, port: int) -> None:
    """Serve until SIGTERM or Ctrl-C, and then let the requests in flight finish."""
    if (key := os.environ.get(KEY_VARIABLE)) is not None and not (key := key.strip()):
        raise SettingError(f"{KEY_VARIABLE} is empty. Give it a key, or unset it for no key.")
    with _bound(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not key and not ipaddress.ip_address(address).is_loopback:
            log.warning(f"Anyone who reaches this address can use the model. Set {KEY_VARIABLE}.")
        _warm(model)
        config = uvicorn.Config(
            application(model, name, key),
            http=Connection,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_FINISHING_SECONDS,
        )
        server = uvicorn.Server(config)
        # Once it has stopped, uvicorn passes the signal on to these handlers.
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        gc.freeze()
        listener.listen(config.backlog)
        shown = f"[{address}]" if ":" in address else address
        log.info(f"Serving {name} at http://{shown}:{port}/. Ctrl-C stops it.")
        server.run([listener])


def _bound(host: str, port: int) -> socket.socket:
    listener = None
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM)[
            0
        ]
        listener = socket.socket(family, kind, protocol)
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener:
            listener.close()
        cause = getattr(error, "strerror", None) or "that is no host name"
        raise SettingError(
            f"Cannot listen on {host!r}, port {port}: {cause}. Give another --host or --port."
        ) from error
    return listener


def _warm(model: Model) -> None:
    """Load or compile the kernels, so that no request waits for that."""
    for pair in {head.pair for head in heads_of(model).values()}:
        model.annotate([("a text", "another") if pair else "a text"])
    with suppress(SettingError):  # Some models have no shared embedding.
        model.embed(["a text"])
