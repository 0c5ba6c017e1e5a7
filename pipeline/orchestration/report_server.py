"""Serving the report beside the UI. A browser follows no link from a web page to a file."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

REPORT_VARIABLE = "LIFECOURSE_REPORT_URL"


@contextmanager
def serving_report(folder: Path, host: str, port: int) -> Iterator[str]:
    """Yields the report's address: at this port if it is free, under a path that cannot be guessed."""
    prefix = f"/{secrets.token_urlsafe()}/"

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self) -> Any:
            if not self.path.startswith(prefix):
                return self.send_error(HTTPStatus.NOT_FOUND, "Open the report from its asset in the UI")
            if not folder.is_dir():
                return self.send_error(HTTPStatus.NOT_FOUND, "The report has not been built")
            self.path = self.path[len(prefix) - 1 :]
            return super().send_head()

        def end_headers(self) -> None:
            self.send_header("Cache-Control", "no-store")
            super().end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    handler = partial(Handler, directory=str(folder))
    try:
        server = ThreadingHTTPServer((host, port), handler)
    except (OSError, OverflowError):
        server = ThreadingHTTPServer((host, 0), handler)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}{prefix}index.html"
        finally:
            server.shutdown()
