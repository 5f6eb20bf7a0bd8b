"""The Python process that the jar starts under a stock JMeter. Its small JVM relays the pipe to a session."""

import signal
import sys
from contextlib import suppress

from loadfuse.startup import tune_process


def main(jar: str, marker: str) -> None:
    # Ctrl-C reaches the whole process group, and JMeter still needs this process for the last verdict.
    for interruption in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interruption, signal.SIG_IGN)
    if sys.version_info < (3, 10):  # noqa: UP036 - the jar runs whichever Python it finds
        sys.exit(f"it is Python {sys.version.split()[0]}")
    tune_process()

    if sys.platform == "linux":
        import fcntl

        # Through the usual 64 kB, each batch of a fast test would wait for the scheduler many times over.
        with suppress(OSError):
            fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 1 << 20)

    import jpype

    from loadfuse.live.session import Session

    small = "-Xmx1g", "-Xms8m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"
    jpype.startJVM("-Xrs", *small, classpath=[jar], interrupt=True)
    session = Session()
    try:
        evaluator = jpype.JProxy("org.loadfuse.link.Evaluator", inst=session)
        jpype.JClass("org.loadfuse.link.Relay").serve(evaluator, marker)
    finally:
        session.abandon()
