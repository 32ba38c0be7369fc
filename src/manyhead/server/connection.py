"""Closing connections that stall. uvicorn itself times out only the wait between two requests."""

import asyncio
from typing import Any

from uvicorn.protocols.http.auto import AutoHTTPProtocol

_HEADER_SECONDS, _UNREAD_SECONDS, _CHECK_SECONDS = 10, 60, 2
_Protocol: Any = AutoHTTPProtocol


class Connection(_Protocol):
    """Drops a client that sends no whole request head in time, or stops reading its answer."""

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        self._check(None, 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _check(self, before: Any, stalled: float) -> None:
        unread = self.transport.get_write_buffer_size()
        busy = bool(self.cycle) and not self.cycle.response_complete and not unread
        now = self.cycle, unread, busy
        stalled = stalled + _CHECK_SECONDS if now == before and not busy else 0
        self._timer: asyncio.TimerHandle = self.loop.call_later(
            _CHECK_SECONDS, self._check, now, stalled
        )
        if stalled >= (_UNREAD_SECONDS if unread else _HEADER_SECONDS):
            self.transport.abort()
