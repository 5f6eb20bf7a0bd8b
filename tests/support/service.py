"""A loopback HTTP service whose behaviour is a function of the path and the time."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LONGEST_HANG_S = 120


@dataclass(frozen=True)
class Answer:
    status: int = 200
    delay_s: float = 0.0
    body: str = "ok"
    headers: dict = field(default_factory=dict)


OK = Answer()
DOWN = Answer(503)
HANG = Answer(delay_s=LONGEST_HANG_S)


def healthy(path, seconds):
    return OK


def turns(answer, after_s=2, before=OK):
    """Every path but /teardown and /healthy gets `answer`, from that long after the first request."""
    return lambda path, seconds: (
        before if seconds < after_s or path.startswith(("/teardown", "/healthy")) else answer
    )


class Service(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, behaviour=healthy):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behaviour = behaviour
        self.port = self.server_address[1]
        self.requests = []  # (epoch seconds, path, answer)
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """JMeter drops connections as it stops."""

    def paths(self, prefix="/"):
        return [path for _, path, _ in self.requests if path.startswith(prefix)]

    def first_time(self, answer):
        return next(at for at, _, given in self.requests if given == answer)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        service, now = self.server, time.time()
        answer = service.behaviour(self.path, now - service.requests[0][0] if service.requests else 0)
        service.requests.append((now, self.path, answer))
        if answer.delay_s and service.closing.wait(answer.delay_s):
            self.close_connection = True
            return
        with suppress(OSError):
            self.send_response(answer.status)
            for name, value in {
                "Content-Length": len(answer.body),
                "Content-Type": "text/html",
                **answer.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body.encode())

    def log_message(self, *_):
        pass
