"""A shop on 127.0.0.1 that answers well for a few seconds, and then only with 503."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread

HEALTHY_S = 5


class Shop(ThreadingTCPServer):  # HTTPServer would look its own name up, which can take many seconds
    daemon_threads = True
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.falls_at_ms: int | None = None  # counted from the first request, however slowly JMeter starts

    def next_status(self) -> HTTPStatus:
        now_s = time.time()
        # Rules judge whole seconds, so falling at the turn of one makes the times that are shown add up.
        self.falls_at_ms = self.falls_at_ms or round(now_s + HEALTHY_S) * 1000
        return HTTPStatus.OK if now_s * 1000 < self.falls_at_ms else HTTPStatus.SERVICE_UNAVAILABLE


@contextmanager
def open_shop() -> Iterator[Shop]:
    with Shop() as shop:
        Thread(target=shop.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield shop
        finally:
            shop.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Shop

    def handle(self) -> None:
        with suppress(ConnectionError):  # JMeter drops its connections as it ends
            super().handle()

    def do_GET(self) -> None:
        status = self.server.next_status()
        time.sleep(random.uniform(0.02, 0.06))
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        """The terminal belongs to the test."""
