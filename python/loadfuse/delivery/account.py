"""What keeps a run from being the test that was meant, and what is merely worth knowing."""

from dataclasses import dataclass, field

from loadfuse.delivery.planned import PlannedGroup


@dataclass
class Account:
    doubts: list[str] = field(default_factory=list)  # each leaves the run incomplete
    notes: list[str] = field(default_factory=list)

    def note_idle(self, group: PlannedGroup, where: str = "") -> None:
        why = "has no threads" if group.threads == 0 else "made no request"
        self.notes.append(f"T{str(group)[1:]} {why}{where}.")


def errors_ended(group: PlannedGroup, failed_threads: int, threads: int) -> bool:
    """A thread that makes one pass takes no load away by failing, unless they all do."""
    is_one_pass = group.schedule or group.loops == 1
    return threads > 0 and (failed_threads >= threads if is_one_pass else failed_threads > threads / 2)
