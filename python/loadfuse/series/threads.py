"""The load, as rules and charts see it."""

from loadfuse.model.batch import Floats
from loadfuse.model.timeline import Timeline
from loadfuse.rules.model import METRICS
from loadfuse.series.series import Series


class ActiveThreads(Series):
    metric = METRICS["active_threads"]
    title = "Threads"
    idle = 0

    def values(self, timeline: Timeline) -> Floats:
        return timeline.threads


class ThreadsPerEngine(Series):
    metric = METRICS["threads_per_engine"]

    def values(self, timeline: Timeline) -> Floats:
        return timeline.threads_per_engine


THREAD_SERIES = (ActiveThreads(), ThreadsPerEngine())
