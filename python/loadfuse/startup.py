"""Settings for a process that is loadfuse's own, made before NumPy loads. The Python API makes none."""

import atexit
import gc
import os


def tune_process() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no matrices here, and its threads slow the start
    # Searching the libraries for garbage, as they load and at exit, is a third of a short check.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
