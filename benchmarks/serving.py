"""`manyhead serve` under load, against an empty FastAPI route on the same uvicorn."""

import asyncio
import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import uvloop

import manyhead
from benchmarks import measure, sets

_CONNECTIONS, _SECONDS = 32, 60
_EMPTY = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/v1/predict")
async def nothing():
    return {}
uvicorn.run(app, port=int(sys.argv[-1]), log_level="warning", access_log=False, proxy_headers=False)
"""


def _request(path: str, content: Any) -> bytes:
    body = json.dumps(content).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


class _Client(asyncio.Protocol):
    """Sends its next request as soon as an answer is whole. It is far lighter than any server."""

    def __init__(self, requests: Iterator[bytes], statuses: dict[bytes, int]) -> None:
        self._requests, self._statuses, self._received = requests, statuses, b""
        self.longest = 0.0

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self._send()

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, whole, body = self._received.partition(b"\r\n\r\n")
        if whole and len(body) == int(head.partition(b"content-length: ")[2].split()[0]):
            self._statuses[head[9:12]] = self._statuses.get(head[9:12], 0) + 1
            self.longest = max(self.longest, time.perf_counter() - self._sent)
            self._send()

    def connection_lost(self, error: Exception | None) -> None:
        self._statuses[b"lost"] = self._statuses.get(b"lost", 0) + 1

    def _send(self) -> None:
        self._received, self._sent = b"", time.perf_counter()
        self.transport.write(next(self._requests))


@contextmanager
def _server(*arguments: Any) -> Iterator[tuple[int, int]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, *map(str, arguments), str(port)]) as process:
        try:
            while process.poll() is None:
                time.sleep(0.2)
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
            yield port, process.pid
        finally:
            process.terminate()


def _megabytes(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


async def _load(port: int, pid: int, requests: list[bytes]) -> list[Any]:
    statuses: dict[bytes, int] = {}
    turns, connect = cycle(requests), asyncio.get_running_loop().create_connection
    made = [
        await connect(lambda: _Client(turns, statuses), "127.0.0.1", port)
        for _ in range(_CONNECTIONS)
    ]
    while sum(statuses.values()) < len(requests):  # Fills the cache of words.
        await asyncio.sleep(1)
    before, memory, start = statuses[b"200"], _megabytes(pid), time.perf_counter()
    await asyncio.sleep(_SECONDS)
    rate = (statuses[b"200"] - before) / (time.perf_counter() - start)
    found = [rate, sum(statuses.values()) - statuses[b"200"], memory, _megabytes(pid)]
    for transport, _ in made:
        transport.close()
    return found


async def _health_beside(port: int, large: bytes) -> tuple[float, float]:
    """Return the longest wait for /healthz while a large request runs, and that request's time."""
    health = cycle([b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"])
    connect = asyncio.get_running_loop().create_connection
    _, client = await connect(lambda: _Client(health, {}), "127.0.0.1", port)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    start = time.perf_counter()
    writer.write(large)
    if b" 200 " not in await reader.readline():
        raise RuntimeError("The large request failed.")
    found = client.longest, time.perf_counter() - start
    writer.close()
    client.transport.close()
    return found


def serving(scratch: Path) -> str:
    manyhead.train(sets.folder("banking77")).save(scratch / "model")
    texts = sets.sentences(100_000)
    requests = [_request("/v1/predict", {"input": text}) for text in texts]
    documents = [" ".join(texts[first : first + 40]) for first in range(0, 40 * 2048, 40)]
    with _server("-c", _EMPTY) as (port, pid):
        found = {"An empty FastAPI route": uvloop.run(_load(port, pid, requests))}
    with _server("-m", "manyhead", "serve", scratch / "model", "--port") as (port, pid):
        found["`/v1/predict`, one text"] = uvloop.run(_load(port, pid, requests))
        wait, spent = uvloop.run(
            _health_beside(port, _request("/v1/embeddings", {"input": documents}))
        )
    peer = found["An empty FastAPI route"][0]
    rows = (
        [
            name,
            f"{round(rate, -2):,.0f}",
            f"{rate / peer:.2f}",
            errors,
            f"{early:.0f}",
            f"{late:.0f}",
        ]
        for name, (rate, errors, early, late) in found.items()
    )
    header = "Route", "Requests a second", "Ratio", "Errors", "MB at the start", "MB at the end"
    return (
        f"{measure.table(header, rows)}\n\nWhile one request embedded 2,048 documents, in "
        f"{1000 * spent:.0f} ms, `/healthz` took at most {1000 * wait:.0f} ms."
    )
