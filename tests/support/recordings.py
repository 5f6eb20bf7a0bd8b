"""What the listener said to Python in real JMeter, kept so that it can be said again without JMeter.

After a change to the protocol, record the stored runs again: python -m tests.support.recordings
"""

import json
import struct
import sys
import tempfile
from base64 import b64decode, b64encode
from contextlib import ExitStack
from pathlib import Path

from loadfuse.jmeter.home import fetched_home
from loadfuse.jmeter.install import install
from tests.support.jmeter import LOOPBACK, NO_SSL, Run, Server, copy_home
from tests.support.plans import autostop, get, group, plan, set_up, think, transaction
from tests.support.service import DOWN, HANG, OK, Service, turns

STORED = Path(__file__).parents[1] / "session" / "recordings"

_VISITS = group(transaction("Visit", get("/a"), get("/b"), parent=True), think(250), threads=2, seconds=4)
RUNS = {
    "healthy": (plan(set_up(get("/token")), _VISITS, autostop(error_rate=10)), lambda *_: OK, 0),
    "errors": (plan(group(get(), think(250), threads=2), autostop(error_rate=10)), turns(DOWN), 0),
    "hang": (plan(group(get(), think(250), threads=2), autostop(avg_response_time=1500)), turns(HANG), 0),
    "remote": (plan(_VISITS, autostop()), lambda path, _: DOWN if path == "/b" else OK, 2),
}


def tapped_python(folder):
    """The option that has a stock JMeter copy all that it sends to Python into `folder`."""
    (script := folder / "tap").write_text(f'#!/bin/sh\ntee "{folder}/sent" | "{sys.executable}" "$@"\n')
    script.chmod(0o755)
    return f"-Jloadfuse.python={script}"


def tapped_messages(folder):
    """(message, records) pairs."""
    messages = []
    with (folder / "sent").open("rb") as pipe:
        while header := pipe.read(8):
            message_bytes, record_bytes = struct.unpack(">ii", header)
            records = pipe.read(record_bytes)
            messages.append((json.loads(pipe.read(message_bytes)), records))
    return messages


def stored(name):
    """The paths that the service was asked for, and the messages."""
    served, *lines = map(json.loads, (STORED / f"{name}.jsonl").read_text().splitlines())
    return served, [(message, b64decode(records)) for message, records in lines]


def record(name, folder):
    test, behaviour, engines = RUNS[name]
    install(home := copy_home(fetched_home(), folder / "home"))
    with Service(behaviour) as service, ExitStack() as stack:
        options = [tapped_python(folder), "-Jloadfuse.stop_grace=0"]
        servers = [Server(fetched_home(), folder / f"engine-{number}", NO_SSL) for number in range(engines)]
        for server in servers:
            stack.callback(server.kill)
        if servers:
            hosts = ",".join(server.ready().host for server in servers)
            options += ["-R", hosts, f"-Gport={service.port}", NO_SSL]
        Run("stock", home, folder, test, *options, port=service.port, jvm_options=[LOOPBACK]).wait()
    messages = tapped_messages(folder)
    messages[0][0].update(plan_folder=".", properties={}, definitions=[])
    lines = [service.paths(), *([message, b64encode(records).decode()] for message, records in messages)]
    STORED.mkdir(exist_ok=True)
    (STORED / f"{name}.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))


if __name__ == "__main__":
    for run_name in RUNS:
        with tempfile.TemporaryDirectory() as scratch:
            record(run_name, Path(scratch))
