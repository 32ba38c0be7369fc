"""Servers for tests: ours in a process of its own, and a small Hugging Face hub."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

COMMIT = "c" * 40


@contextmanager
def serving(folder, key=None, limits=None, options=()):
    """`limits` replaces constants of the server's modules, as in `{"connection._X": 1}`."""
    environment = {k: v for k, v in os.environ.items() if k != "MANYHEAD_API_KEY"}
    environment |= {"MANYHEAD_API_KEY": key} if key else {}
    script = "".join(
        f"import manyhead.server.{name.partition('.')[0]}; manyhead.server.{name} = {value}\n"
        for name, value in (limits or {}).items()
    )
    script += "import runpy; runpy.run_module('manyhead', run_name='__main__')"
    command = [sys.executable, "-c", script, "serve", str(folder), "--port=0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            line = process.stderr.readline()
            found = re.search(r"http://(127\.0\.0\.1):(\d+)", line)
            assert found, line
            address = found[1], int(found[2])
            yield SimpleNamespace(url=found[0], address=address, process=process, key=key)
        finally:
            process.kill()


def call(server, path, body=None, key=True, method=None):
    """Return the status, and the answer as JSON if it is that."""
    key = server.key if key is True else key
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    request = Request(server.url + path, data, headers, method=method)
    try:
        response = build_opener(ProxyHandler({})).open(request, timeout=120)
    except HTTPError as error:
        response = error
    with response:
        text = response.read().decode()
        return response.status, json.loads(text) if "json" in response.headers[
            "content-type"
        ] else text


@contextmanager
def hub(root, faults=()):
    """Serve the models at `root/OWNER/NAME`. Gives a client's variables, and the bytes sent.

    Ranged reads meet the `faults` in turn: a status, "reset", "cut", "whole", or `None` for none.
    """
    sent, faults = {}, iter(faults)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            found = re.fullmatch(r"/([\w-]+/[\w-]+)/resolve/(main|c{40})/([\w.-]+)", self.path)
            path = found and root / found[1] / found[3]
            there = bool(path and path.is_file())
            content = path.read_bytes() if there else b""
            tag = hashlib.sha256(content).hexdigest()
            part = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            if (fault := part and next(faults, None)) == "reset":
                return
            if part := fault != "whole" and part:
                content = content[int(part[1]) : int(part[2]) + 1]
            status = 404 if not there else 206 if part else 200
            self.send_response(fault if isinstance(fault, int) else status)
            for header in (
                ("ETag", tag),
                ("X-Repo-Commit", COMMIT),
                ("Content-Length", len(content)),
            ):
                self.send_header(*header)
            self.end_headers()
            if self.command == "GET" and there:
                sent[path.name] = sent.get(path.name, 0) + len(content)
                self.wfile.write(content[:-1] if fault == "cut" else content)

        do_GET = do_HEAD

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        places = {"HF_HOME": str(root / "home"), "HF_HUB_CACHE": str(root / "home" / "hub")}
        try:
            yield {"HF_ENDPOINT": endpoint, "HF_HUB_OFFLINE": "0", "NO_PROXY": "*", **places}, sent
        finally:
            server.shutdown()
