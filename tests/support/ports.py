"""Ports for programs that must be told one before they start."""

import os
import socket
from contextlib import suppress

# Below the ports that the system hands out, and apart for each worker, so that none is taken in the meantime
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_UNUSED = iter(range(20_000 + 200 * _WORKER, 20_200 + 200 * _WORKER))


def free_port(kind=socket.SOCK_STREAM):
    for port in _UNUSED:
        with socket.socket(socket.AF_INET, kind) as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no free port is left")
